// Reads the tables that series_tables.h describes. The file may be damaged, so every number is clamped.
#include "cli/source/recorded_series.h"

#include <unordered_map>

#include "cli/source/series_tables.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

template <class Member>
void read_member(RecordingDatabase::Query& query, Member& member) {
  if constexpr (std::is_same_v<Member, std::string_view>) {
    member = temporary_copy(query.read_text_column());
  } else if constexpr (std::is_same_v<Member, Bytes>) {
    member.bytes = temporary_copy(query.read_blob_column());
  } else {
    member = static_cast<Member>(query.read_int_column());
  }
}

template <class Record>
Record read_record(RecordingDatabase::Query& query) {
  Record record{};
  Record::visit_members(record, [&](auto&... members) { (read_member(query, members), ...); });
  return record;
}

int64_t read_clamped(RecordingDatabase::Query& query, int64_t lowest, int64_t highest) {
  return std::clamp(query.read_int_column(), lowest, highest);
}

template <class Group>
class SeriesReader {
 public:
  SeriesReader(const RecordingDatabase& database, Series<Group>& series)
      : database_(database), series_(series) {}

  void read(Window window, SampleResolution resolution) {
    const int64_t since = (std::max<Timestamp>(window.since, 0) - kUnixEpoch) / kMicrosPerSecond;
    const int64_t until =
        (std::min(window.until, kMaxTimestamp) - kUnixEpoch + kMicrosPerSecond - 1) / kMicrosPerSecond;
    int64_t minutes_since = until;
    int64_t minutes_until = until;
    if (resolution == SampleResolution::kByMinute) {
      minutes_since = std::min(round_up_to_minute(since), until);
      minutes_until = std::max(start_of_minute(until), minutes_since);
    }
    read_rows("samples", "seconds", first_row_reaching(since), minutes_since);
    read_rows("minutes", "60", minutes_since, minutes_until);
    read_rows("samples", "seconds", minutes_until, until);
  }

 private:
  static constexpr SeriesTables kTables = kSeriesTables<Group>;

  // A downsampled row can start before the window.
  int64_t first_row_reaching(int64_t since) const {
    const std::string sql = fmt::format(
        "SELECT at FROM (SELECT * FROM {}_samples WHERE at < ?1 ORDER BY at DESC LIMIT 1) WHERE at + seconds "
        "> ?1",
        kTables.prefix);
    return database_.select_int(sql.c_str(), since).value_or(since);
  }

  void read_rows(const char* table_suffix, const char* length, int64_t since, int64_t until) {
    constexpr int64_t kMaxSeconds = kMaxTimestamp / kMicrosPerSecond / 2;
    const std::string sql =
        fmt::format("SELECT at, {}, group_id, {} FROM {}_{} WHERE at >= ? AND at < ? ORDER BY at", length,
                    kTables.value_columns, kTables.prefix, table_suffix);
    RecordingDatabase::Query query = database_.query(sql.c_str());
    query.with_parameters(since, until);
    while (query.next_row()) {
      RowTime time{};
      time.start_second =
          read_clamped(query, kUnixSecondsAtTimestampZero, kMaxSeconds) - kUnixSecondsAtTimestampZero;
      time.duration_seconds = read_clamped(query, 1, kMaxSeconds);
      const int64_t group_id = query.read_int_column();
      SeriesValues values{};
      for (size_t i = 0; i < Group::kValueCount; ++i) values[i] = read_clamped(query, 0, kMaxTimestamp);
      series_.add_sample(time, index_of_group(group_id), values);
    }
  }

  size_t index_of_group(int64_t id) {
    const auto [entry, is_new] = index_by_id_.try_emplace(id, series_.groups.size());
    if (!is_new) return entry->second;
    if (!select_group_.with_parameters(id).next_row())
      throw Failure("the recording {} is damaged: its table \"{}_groups\" has no row with id {}",
                    database_.path(), kTables.prefix, id);
    series_.groups.push_back(read_record<Group>(select_group_));
    return entry->second;
  }

  const RecordingDatabase& database_;
  Series<Group>& series_;
  RecordingDatabase::Query select_group_ = database_.query(
      fmt::format("SELECT {} FROM {}_groups WHERE id = ?", kTables.group_columns, kTables.prefix).c_str());
  std::unordered_map<int64_t, size_t> index_by_id_;
};

Timestamp read_unix_micros(RecordingDatabase::Query& query) {
  return read_clamped(query, -kUnixEpoch, kMaxTimestamp) + kUnixEpoch;
}

void read_events(const RecordingDatabase& database, HistoryData& data) {
  RecordingDatabase::Query select_events = database.query(
      fmt::format("SELECT {} FROM events WHERE at_us >= ? AND at_us < ? ORDER BY at_us, kind, pid",
                  kEventColumns)
          .c_str());
  select_events.with_parameters(std::max<Timestamp>(data.window.since, 0) - kUnixEpoch,
                                std::min(data.window.until, kMaxTimestamp) - kUnixEpoch);
  while (select_events.next_row()) {
    Event event = read_record<Event>(select_events);
    event.at = std::clamp<int64_t>(event.at, -kUnixEpoch, kMaxTimestamp) + kUnixEpoch;
    data.events.push_back(event);
  }
}

}  // namespace

TempSet<TextKey> read_recorded_series(const RecordingDatabase& database, uint32_t type_mask,
                                      SampleResolution resolution, HistoryData& data) {
  TempSet<TextKey> text_keys;
  const auto read = [&](auto& series) {
    using Group = typename decltype(series.groups)::value_type;
    if (!mask_has_type(type_mask, Group::kBlockType)) return;
    SeriesReader<Group>(database, series).read(data.window, resolution);
    for (const Group& group : series.groups) {
      for (const TextKey& key : text_keys_of(group)) text_keys.insert(key);
    }
  };
  read(data.blame);
  read(data.errors);
  read(data.clients);
  read(data.diagnoses);
  read(data.counters);
  read(data.holders);
  read(data.memory);
  read(data.limits);
  read(data.plans);
  if (mask_has_type(type_mask, kEventBlock)) read_events(database, data);
  for (const Event& event : data.events) text_keys.insert(event.text_key());
  return text_keys;
}

std::optional<QueueSample> read_recorded_queues(const RecordingDatabase& database, Timestamp time) {
  RecordingDatabase::Query select_snapshot = database.query(
      "SELECT taken_us, since_us, confirmed_us, until_us, blocked, omitted "
      "FROM (SELECT * FROM queues WHERE since_us <= ?1 ORDER BY since_us DESC LIMIT 1) WHERE until_us > ?1");
  if (!select_snapshot.with_parameters(time - kUnixEpoch).next_row()) return std::nullopt;
  QueueSample queues{};
  QueueSnapshot& snapshot = queues.snapshot;
  for (Timestamp* member : {&snapshot.taken_at, &snapshot.since, &snapshot.confirmed_until, &snapshot.until})
    *member = read_unix_micros(select_snapshot);
  snapshot.blocked_count = static_cast<uint32_t>(select_snapshot.read_int_column());
  snapshot.omitted_count = static_cast<uint32_t>(select_snapshot.read_int_column());

  RecordingDatabase::Query select_processes =
      database.query(fmt::format("SELECT {} FROM queue_processes WHERE taken_us = ? ORDER BY position",
                                 kQueuedProcessColumns)
                         .c_str());
  select_processes.with_parameters(snapshot.taken_at - kUnixEpoch);
  while (select_processes.next_row())
    queues.processes.push_back(read_record<QueuedProcess>(select_processes));
  return queues;
}

}  // namespace fastpaths
