// Writes the tables that cli/source/series_tables.h describes.
#include "cli/history/series_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/source/series_tables.h"
#include "cli/text/memory_scope.h"
#include "cli/text/option_values.h"
#include "cli/text/statement_text.h"
#include "history/normalize.h"

namespace fastpaths {
namespace {

// Returns a list of as many parameters as there are columns.
std::string parameters_for(const char* columns) {
  return fmt::format("{}", fmt::join(std::vector<const char*>(split_list(columns).size(), "?"), ", "));
}

template <class Record>
void add_members_as_parameters(const Record& record, RecordingDatabase::Query& query) {
  Record::visit_members(record, [&](const auto&... members) { (query.add_parameter(members), ...); });
}

// A recording has its texts in UTF-8.
template <class Record>
void convert_names_to_utf8(Record& record) {
  if constexpr (std::is_same_v<Record, BlameGroup>)
    record.object = temporary_copy(to_utf8(std::string(record.object), record.charset));
  if constexpr (std::is_same_v<Record, BlameGroup> || std::is_same_v<Record, QueuedProcess>) {
    record.waits_for = temporary_copy(to_utf8(std::string(record.waits_for), record.charset));
    record.charset = {};
  }
}

// Stores the statements that the series and the queues refer to. The table `query_uses` keeps each from being
// pruned for as long as it is referred to.
class StatementWriter {
 public:
  StatementWriter(const SampleGroupTable* texts, const RecordingDatabase& database)
      : texts_(texts), database_(database) {}

  void note_use(const std::vector<TextKey>& keys, int64_t unix_second) {
    for (const TextKey& key : keys) {
      if (key.query_id_or_hash != 0) last_uses_[key] = std::max(last_uses_[key], unix_second);
    }
  }

  void write() const {
    if (texts_ == nullptr || last_uses_.empty()) return;
    RecordingDatabase::Query upsert_text = database_.query(kUpsertQuerySql);
    RecordingDatabase::Query upsert_use = database_.query(
        "INSERT INTO query_uses VALUES (?1, ?2, ?3, ?4) "
        "ON CONFLICT (query_key, userid, datid) DO UPDATE SET last_at = max(last_at, ?4)");
    for (const auto& [key, last_at] : last_uses_) {
      const std::string text = texts_->utf8_text_of(key);
      if (!text.empty()) upsert_text.with_parameters(key.userid, key.datid, key.query_id_or_hash, text).run();
      upsert_use.with_parameters(key.query_id_or_hash, key.userid, key.datid, last_at).run();
    }
  }

 private:
  const SampleGroupTable* texts_;
  const RecordingDatabase& database_;
  std::map<TextKey, int64_t> last_uses_;
};

template <class Group>
class SeriesWriter {
 public:
  SeriesWriter(const RecordingDatabase& database, StatementWriter& statements)
      : database_(database), statements_(statements) {}

  void copy(const HistorySnapshot& history) {
    // The snapshot passes a row first and its groups afterwards, so a row is written when the next one
    // arrives.
    const auto on_row = [&](const TimelineRow& row) {
      write_pending_row();
      if (row.run_started_at != run_started_at_) {
        run_started_at_ = row.run_started_at;
        recorded_until_ =
            database_.select_int("SELECT until FROM runs WHERE began_us = ?", row.run_started_at - kUnixEpoch)
                .value_or(0);
      }
      since_ = row.start_second + kUnixSecondsAtTimestampZero;
      until_ = since_ + row.duration_seconds;
      return until_ > recorded_until_;
    };
    const auto on_group = [&](const TimelineRow& /*row*/, std::string_view encoded,
                              const SeriesValues& values) {
      pending_.push_back({&find_or_add_group(encoded), values});
    };
    history.for_each_row_of(Group::kBlockType, on_row, on_group);
    write_pending_row();

    for (const auto& [encoded, group] : groups_) {
      prepared("UPDATE {0}_groups SET last_at = max(last_at, ?) WHERE id = ?")
          .with_parameters(group.last_at, group.id)
          .run();
      statements_.note_use(text_keys_of(decode_group<Group>(encoded)), group.last_at);
    }
  }

 private:
  static constexpr SeriesTables kTables = kSeriesTables<Group>;

  struct StoredGroup {
    int64_t id;
    size_t encoded_bytes;
    int64_t last_at;
  };

  struct PendingSample {
    StoredGroup* group;
    SeriesValues values;
  };

  // Adds a new sample to one that the table has: the sums are added, and of the maxima the larger is kept.
  static std::string merging_assignments() {
    std::vector<std::string> assignments;
    for (const std::string& column : split_list(kTables.value_columns)) {
      const bool is_sum = assignments.size() < Group::kSumCount;
      assignments.push_back(is_sum ? fmt::format("{0} = {0} + excluded.{0}", column)
                                   : fmt::format("{0} = max({0}, excluded.{0})", column));
    }
    return fmt::format("{}", fmt::join(assignments, ", "));
  }

  // In `pattern`, {0} is the prefix of the tables, {1} and {2} are the group's columns and their parameters,
  // {3} and {4} are those of the values, and {5} is merging_assignments().
  RecordingDatabase::Query& prepared(const char* pattern) {
    auto found = queries_.find(pattern);
    if (found == queries_.end()) {
      const std::string sql = fmt::format(fmt::runtime(pattern), kTables.prefix, kTables.group_columns,
                                          parameters_for(kTables.group_columns), kTables.value_columns,
                                          parameters_for(kTables.value_columns), merging_assignments());
      found = queries_.emplace(pattern, database_.query(sql.c_str())).first;
    }
    return found->second;
  }

  StoredGroup& find_or_add_group(std::string_view encoded) {
    const auto [entry, is_new] = groups_.try_emplace(encoded);
    StoredGroup& stored = entry->second;
    if (!is_new) return stored;
    stored.encoded_bytes = encoded.size();

    const uint64_t hash = hash_of_text(encoded);
    RecordingDatabase::Query& select_id = prepared("SELECT id FROM {0}_groups WHERE hash = ?");
    if (select_id.with_parameters(hash).next_row()) {
      stored.id = select_id.read_int_column();
      select_id.run();  // ends the scan
      return stored;
    }
    const TemporaryMemoryScope scope;
    Group group = decode_group<Group>(encoded);
    convert_names_to_utf8(group);
    RecordingDatabase::Query& insert =
        prepared("INSERT INTO {0}_groups (hash, last_at, {1}) VALUES (?, 0, {2})");
    add_members_as_parameters(group, insert.with_parameters(hash));
    insert.run();
    stored.id = database_.select_int("SELECT last_insert_rowid()").value_or(0);
    return stored;
  }

  // The server has merged seconds that the file has with seconds that it lacks. Merging can shorten a group,
  // so whatever cannot be subtracted from a group itself is subtracted from the shortest groups.
  void subtract_recorded_part() {
    SeriesValues excess{};
    RecordingDatabase::Query& recorded =
        prepared("SELECT group_id, {3} FROM {0}_samples WHERE at >= ? AND at < ?");
    recorded.with_parameters(since_, recorded_until_);
    while (recorded.next_row()) {
      const int64_t id = recorded.read_int_column();
      SeriesValues amounts{};
      for (size_t i = 0; i < Group::kSumCount; ++i) amounts[i] = recorded.read_int_column();
      for (PendingSample& sample : pending_) {
        if (sample.group->id == id) subtract(sample.values, amounts);
      }
      for (size_t i = 0; i < Group::kSumCount; ++i) excess[i] += amounts[i];
    }
    std::sort(pending_.begin(), pending_.end(), [](const PendingSample& a, const PendingSample& b) {
      return a.group->encoded_bytes < b.group->encoded_bytes;
    });
    for (PendingSample& sample : pending_) subtract(sample.values, excess);

    const auto is_used_up = [](const PendingSample& sample) {
      return std::all_of(sample.values.begin(), sample.values.begin() + Group::kSumCount,
                         [](uint64_t value) { return value == 0; });
    };
    pending_.erase(std::remove_if(pending_.begin(), pending_.end(), is_used_up), pending_.end());
    since_ = recorded_until_;
  }

  // Leaves in `amounts` what could not be subtracted.
  static void subtract(SeriesValues& values, SeriesValues& amounts) {
    for (size_t i = 0; i < Group::kSumCount; ++i) {
      const uint64_t subtracted = std::min(values[i], amounts[i]);
      values[i] -= subtracted;
      amounts[i] -= subtracted;
    }
  }

  static void run_with_values(RecordingDatabase::Query& query, const SeriesValues& values) {
    for (size_t i = 0; i < Group::kValueCount; ++i) query.add_parameter(values[i]);
    query.run();
  }

  void write_pending_row() {
    if (pending_.empty()) return;
    if (since_ < recorded_until_) subtract_recorded_part();
    RecordingDatabase::Query& add_sample = prepared(
        "INSERT INTO {0}_samples VALUES (?, ?, ?, {4}) "
        "ON CONFLICT (at, group_id) DO UPDATE SET seconds = max(seconds, excluded.seconds), {5}");
    RecordingDatabase::Query& add_to_minute =
        prepared("INSERT INTO {0}_minutes VALUES (?, ?, {4}) ON CONFLICT (at, group_id) DO UPDATE SET {5}");
    for (const auto& [group, values] : pending_) {
      run_with_values(add_sample.with_parameters(since_, group->id, until_ - since_), values);
      run_with_values(add_to_minute.with_parameters(start_of_minute(since_), group->id), values);
      group->last_at = std::max(group->last_at, since_);
    }
    pending_.clear();
  }

  const RecordingDatabase& database_;
  StatementWriter& statements_;
  std::map<std::string_view, RecordingDatabase::Query> queries_;
  std::map<std::string_view, StoredGroup> groups_;  // by the encoded group

  // These describe the pending row. The times are Unix times in seconds.
  std::optional<Timestamp> run_started_at_;
  int64_t recorded_until_ = 0;  // how far the file has the row's run
  int64_t since_ = 0;
  int64_t until_ = 0;
  std::vector<PendingSample> pending_;
};

// While the queues stay the same, the server stores their snapshot again each second, with a later end.
void copy_queues(const HistorySnapshot& history, const RecordingDatabase& database,
                 StatementWriter& statements) {
  RecordingDatabase::Query select_end = database.query("SELECT until_us FROM queues WHERE taken_us = ?");
  RecordingDatabase::Query upsert = database.query("INSERT OR REPLACE INTO queues VALUES (?, ?, ?, ?, ?, ?)");
  RecordingDatabase::Query insert_process =
      database.query(fmt::format("INSERT OR REPLACE INTO queue_processes VALUES (?, ?, {})",
                                 parameters_for(kQueuedProcessColumns))
                         .c_str());
  history.for_each_queue_snapshot([&](const QueueSnapshot& snapshot) {
    const int64_t taken_us = snapshot.taken_at - kUnixEpoch;
    const int64_t until_us = snapshot.until - kUnixEpoch;
    const bool is_in_file = select_end.with_parameters(taken_us).next_row();
    const int64_t recorded_until_us = is_in_file ? select_end.read_int_column() : 0;
    if (is_in_file) select_end.run();  // ends the scan
    if (recorded_until_us >= until_us) return;
    upsert.with_parameters(taken_us, snapshot.since - kUnixEpoch, snapshot.confirmed_until - kUnixEpoch,
                           until_us, snapshot.blocked_count, snapshot.omitted_count);
    upsert.run();

    const TemporaryMemoryScope scope;
    int64_t position = 0;
    for_each_record<QueuedProcess>(snapshot.processes.bytes, [&](QueuedProcess process) {
      statements.note_use(text_keys_of(process), until_us / kMicrosPerSecond);
      if (is_in_file) return;
      convert_names_to_utf8(process);
      ++position;
      add_members_as_parameters(process, insert_process.with_parameters(taken_us, position));
      insert_process.run();
    });
  });
}

// The same event is copied again for as long as its block grows.
void copy_events(const HistorySnapshot& history, const RecordingDatabase& database,
                 StatementWriter& statements) {
  RecordingDatabase::Query insert = database.query(
      fmt::format("INSERT OR IGNORE INTO events VALUES ({})", parameters_for(kEventColumns)).c_str());
  history.for_each_event([&](Event event) {
    const std::string detail = to_utf8(std::string(event.detail), event.charset);
    event.detail = detail;
    event.charset = {};
    event.at -= kUnixEpoch;
    add_members_as_parameters(event, insert.with_parameters());
    insert.run();
    const bool is_new = database.select_int("SELECT changes()") != 0;
    if (is_new) statements.note_use({event.text_key()}, event.at / kMicrosPerSecond);
  });
}

}  // namespace

void copy_series_and_queues(const HistorySnapshot& history, const SampleGroupTable* texts,
                            const RecordingDatabase& database) {
  StatementWriter statements(texts, database);
  for_each_series_type(
      [&](auto group) { SeriesWriter<decltype(group)>(database, statements).copy(history); });
  copy_queues(history, database, statements);
  copy_events(history, database, statements);
  statements.write();
}

}  // namespace fastpaths
