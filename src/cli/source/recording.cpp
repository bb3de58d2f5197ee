// Reads the activity history from a recording (the SQLite file of pg_fastps --record) of any format version.
// The timeline has a row of totals for each second, or for several seconds if the server has downsampled
// them. Samples divide a row's time among sample groups, which are combinations of statement, client and wait
// event. An episode is a statement, wait or idle transaction that lasted at least a second, or that blocked
// others.
//
// A recording has Unix times: the column `at` is in seconds, and the columns that end in `_us` are in
// microseconds. The file may be damaged, so times and lengths are clamped to keep arithmetic from
// overflowing.
#include "cli/source/recording.h"

#include <map>
#include <set>
#include <unordered_map>

#include "cli/source/queue_rows.h"
#include "cli/source/recorded_series.h"
#include "cli/source/series_tables.h"
#include "cli/text/output.h"
#include "cli/text/statement_text.h"
#include "history/normalize.h"

namespace fastpaths {
namespace {

using Query = RecordingDatabase::Query;

// ---- Converting stored values ----

// A start and a length that are both within this limit add up to a valid Timestamp.
constexpr int64_t kMaxStoredSeconds = kMaxTimestamp / kMicrosPerSecond / 2;

// The result is in the unit of TimelineRow::start_second.
int64_t to_seconds_since_2000(int64_t unix_seconds) {
  return std::clamp(unix_seconds, kUnixSecondsAtTimestampZero, kMaxStoredSeconds) -
         kUnixSecondsAtTimestampZero;
}

Timestamp timestamp_from_unix_seconds(int64_t unix_seconds) {
  return to_seconds_since_2000(unix_seconds) * kMicrosPerSecond;
}

// A NULL, which is read as zero, becomes the Timestamp zero.
Timestamp timestamp_from_unix_micros(int64_t unix_micros) {
  return std::clamp(unix_micros, -kUnixEpoch, kMaxTimestamp) + kUnixEpoch;
}

int64_t clamp_length(int64_t seconds) { return std::clamp<int64_t>(seconds, 1, kMaxStoredSeconds); }

// ---- The timeline ----
//
// The key of a timeline row is its column `at`, the Unix time at which the row starts.

// The keys from `since` to just before `until`.
struct KeyRange {
  int64_t since;
  int64_t until;
};

// The keys of the timeline rows that overlap the window. The first row can start before the window.
KeyRange timeline_keys_for(const RecordingDatabase& database, Window window) {
  const int64_t first_second = (window.since - kUnixEpoch) / kMicrosPerSecond;
  const std::optional<int64_t> first_row = find_row_overlapping(database, first_second, first_second + 1);
  KeyRange keys{};
  keys.since = std::max<int64_t>(first_row.value_or(first_second), 0);
  keys.until = (window.until - kUnixEpoch + kMicrosPerSecond - 1) / kMicrosPerSecond;  // rounded up
  return keys;
}

// Lengths in seconds, by the key of a timeline row.
using SecondsByKey = std::map<int64_t, int64_t>;

// `sql` must select a key and a length, and take the ends of the key range as its parameters.
SecondsByKey select_seconds_by_key(const RecordingDatabase& database, const char* sql, KeyRange keys) {
  SecondsByKey lengths;
  Query query = database.query(sql);
  query.with_parameters(keys.since, keys.until);
  while (query.next_row()) {
    const int64_t key = query.read_int_column();
    lengths[key] = clamp_length(query.read_int_column());
  }
  return lengths;
}

// When the system clock is set back, the recorder adds the repeated seconds to the rows that it already has
// for that time. Callers detect a clock that was set back by seeing overlapping rows, so this function visits
// an empty row for each repetition.
void visit_repetitions(const TimelineRow& row, int64_t repeated_seconds,
                       const std::function<void(const TimelineRow&)>& visit) {
  constexpr int kMaxRepetitions = 1000;  // in case the file is damaged
  for (int i = 0; i < kMaxRepetitions && repeated_seconds > 0; ++i) {
    TimelineRow empty_row{};
    empty_row.start_second = row.start_second;
    empty_row.duration_seconds = std::min(repeated_seconds, row.duration_seconds);
    visit(empty_row);
    repeated_seconds -= row.duration_seconds;
  }
}

// ---- Samples ----

// A range of keys, and the table to read it from: `minutes` for kByMinute, and `samples` for kBySecond.
struct SampleRange {
  SampleResolution resolution;
  KeyRange keys;
};

// Splits `keys` into consecutive ranges, so that as much as possible is read from the table `minutes`. The
// partial minutes at both ends are read by the second. So is a minute with a timeline row that continues into
// the next minute, because `minutes` counts all of that row in the minute in which it starts.
std::vector<SampleRange> split_into_minutes(KeyRange keys, const SecondsByKey& downsampled_rows) {
  std::set<int64_t> minutes_to_read_by_second;
  for (const auto& [key, seconds] : downsampled_rows) {
    if (crosses_minute(key, seconds)) minutes_to_read_by_second.insert(start_of_minute(key));
  }
  const int64_t whole_minutes_since = std::min(round_up_to_minute(keys.since), keys.until);
  const int64_t whole_minutes_until = std::max(start_of_minute(keys.until), whole_minutes_since);

  std::vector<SampleRange> ranges;
  int64_t covered_until = keys.since;
  const auto add_range_until = [&](int64_t until, SampleResolution resolution) {
    ranges.push_back({resolution, {covered_until, until}});
    covered_until = until;
  };
  add_range_until(whole_minutes_since, SampleResolution::kBySecond);
  for (const int64_t minute_start : minutes_to_read_by_second) {
    if (minute_start < whole_minutes_since || minute_start >= whole_minutes_until) continue;
    add_range_until(minute_start, SampleResolution::kByMinute);
    add_range_until(minute_start + 60, SampleResolution::kBySecond);
  }
  add_range_until(whole_minutes_until, SampleResolution::kByMinute);
  add_range_until(keys.until, SampleResolution::kBySecond);
  return ranges;
}

uint32_t length_of_timeline_row(int64_t key, const SecondsByKey& downsampled_rows) {
  const auto row = downsampled_rows.find(key);
  if (row == downsampled_rows.end()) return 1;
  return static_cast<uint32_t>(std::min<int64_t>(row->second, UINT32_MAX));
}

// The table `kinds` holds the sample groups.
constexpr const char* kSelectSampleGroup =
    "SELECT userid, datid, query_key, query_id, datname, usename, application_name, backend_type, "
    "  wait_event_type, wait_event, last_at, query "
    "FROM kinds LEFT JOIN queries USING (userid, datid, query_key) "
    "WHERE id = ?";

// ---- Episodes ----

// Builds a query for the episodes that overlap the time from ?2 to ?3, and whose column `scale` is ?1. An
// episode of scale N lasted at most 2^N seconds, so it began at most that long before ?2. The query therefore
// scans only a short range of an index.
std::string select_episodes_sql(EpisodeFilter filter, bool with_text_hash) {
  const char* text_hash = "NULL";
  if (with_text_hash)
    text_hash = "(SELECT text_hash FROM episode_hashes h WHERE (h.began_us, h.pid) = (e.began_us, e.pid))";

  const char* filter_condition = filter == EpisodeFilter::kOnlyBlockers ? "AND blocks > 0" : "";

  return fmt::format(
      "SELECT pid, blocks, began_us, ended_us, query_id, datname, usename, application_name, backend_type, "
      "  activity, query, wait_event_type, wait_event, waits_for, held_up_by, {} "
      "FROM episodes e "
      "WHERE scale = ?1 AND began_us >= ?2 - (1000000 << ?1) AND began_us < ?3 "
      "  AND (ended_us IS NULL OR ended_us > ?2) {}",
      text_hash, filter_condition);
}

}  // namespace

std::optional<int64_t> find_row_overlapping(const RecordingDatabase& database, int64_t since, int64_t until) {
  return database.select_int(
      "SELECT at FROM (SELECT * FROM timeline WHERE at < ?2 ORDER BY at DESC LIMIT 1) "
      "WHERE at + seconds > ?1",
      since, until);
}

Recording::Recording(const std::string& path) : database_(path, RecordingDatabase::kRead) {
  // The transaction stays open, so that all queries see the same data even if a recorder is still writing.
  database_.execute("BEGIN");
  is_format_1_ = database_.format_version() == 1;
  has_series_ = database_.format_version() >= 3;
  if (!is_format_1_) read_settings();
  read_server_info();
}

void Recording::read_settings() {
  // The table `runs` lists the periods of uninterrupted sampling. If the file was migrated from format 1, the
  // rows from before the migration form one run whose began_us is NULL.
  const std::optional<int64_t> end_of_format_1 =
      database_.select_int("SELECT until FROM runs WHERE began_us IS NULL");
  if (database_.select_int("SELECT keeps_constants FROM settings") == 1)
    constants_shown_from_ = timestamp_from_unix_seconds(end_of_format_1.value_or(0));
  was_recorded_without_text_ = database_.select_int("SELECT lacks_query_text FROM settings") == 1;
}

void Recording::read_server_info() {
  server_.visibility = ProcessVisibility::kGone;
  Query query = database_.query("SELECT system_identifier, data_directory, cluster_name, port FROM server");
  if (!query.next_row()) return;
  server_.system_identifier = query.read_int_column();
  server_.data_directory = query.read_text_column();
  server_.cluster_name = query.read_text_column();
  server_.port = static_cast<uint32_t>(query.read_int_column());
}

std::vector<std::string> Recording::warnings() const {
  if (!was_recorded_without_text_ || hides_query_text()) return {};
  return {fmt::format("--no-query-text has left statements out of {}", database_.path())};
}

std::string Recording::query_for_display(const std::string& query, Timestamp time,
                                         std::string_view backend_type, std::string_view activity) const {
  return time >= constants_shown_from_ ? query : normalize_recorded_text(query, backend_type, activity);
}

Window Recording::stored_range() const {
  Query query = database_.query(
      "SELECT (SELECT min(at) FROM timeline), at, seconds FROM timeline ORDER BY at DESC LIMIT 1");
  if (!query.next_row()) return {};
  const Timestamp first_row_start = timestamp_from_unix_seconds(query.read_int_column());
  const Timestamp last_row_start = timestamp_from_unix_seconds(query.read_int_column());
  const int64_t last_row_seconds = clamp_length(query.read_int_column());
  return {first_row_start, last_row_start + last_row_seconds * kMicrosPerSecond};
}

Timestamp Recording::last_sampled_at() const {
  if (is_format_1_) return stored_range().until;

  // This query has a result only if the run that was recorded last ends before an earlier run does, which
  // means that the clock was set back.
  const std::optional<int64_t> end_of_last_run = database_.select_int(
      "SELECT until FROM (SELECT * FROM runs ORDER BY id DESC LIMIT 1) "
      "WHERE until < (SELECT max(until) FROM runs)");
  if (end_of_last_run) return timestamp_from_unix_seconds(*end_of_last_run);
  return stored_range().until;
}

void Recording::for_each_timeline_row(Window window,
                                      const std::function<void(const TimelineRow&)>& visit) const {
  const KeyRange keys = timeline_keys_for(database_, window);
  SecondsByKey repeats;
  if (!is_format_1_)
    repeats =
        select_seconds_by_key(database_, "SELECT at, seconds FROM repeats WHERE at >= ? AND at < ?", keys);

  // The columns after `seconds` are in the order of enum TimelineValue. `overflows` is NULL if the server
  // could not count locks, so the last column gives kTimelineUncountedSeconds.
  Query query = database_.query(
      "SELECT at, seconds, running_ms, waiting_ms, idle_in_transaction_ms, idle_ms, transactions, requests, "
      "  overflows, connects, exits, starts, overflows IS NULL "
      "FROM timeline WHERE at >= ? AND at < ? ORDER BY at");
  query.with_parameters(keys.since, keys.until);
  while (query.next_row()) {
    const int64_t key = query.read_int_column();
    TimelineRow row{};
    row.start_second = to_seconds_since_2000(key);
    row.duration_seconds = clamp_length(query.read_int_column());
    for (uint64_t& value : row.values) value = query.read_int_column();

    // A run is a period of uninterrupted sampling. Callers use run_started_at only to find out exactly when
    // the server started, so it is looked up only for a row that has a server start.
    const bool has_server_start = row.values[kTimelineServerStarts] != 0;
    if (has_server_start && !is_format_1_) {
      const auto run_start = database_.select_int("SELECT min(began_us) FROM runs WHERE since = ?", key);
      row.run_started_at = timestamp_from_unix_micros(run_start.value_or(0));
    }
    visit(row);
    if (const auto repeat = repeats.find(key); repeat != repeats.end())
      visit_repetitions(row, repeat->second, visit);
  }
}

// `query` is the prepared kSelectSampleGroup.
DecodedSampleGroup Recording::read_sample_group(Query& query, int64_t id) const {
  if (!query.with_parameters(id).next_row())
    throw Failure("the recording {} is damaged: its table \"kinds\" has no row with id {}", database_.path(),
                  id);
  DecodedSampleGroup group{};
  group.key.userid = static_cast<uint32_t>(query.read_int_column());
  group.key.datid = static_cast<uint32_t>(query.read_int_column());
  group.key.query_id_or_hash = query.read_int_column();
  group.query_id = query.read_int_column();
  group.datname = query.read_text_column();
  group.usename = query.read_text_column();
  group.application_name = query.read_text_column();
  group.backend_type = query.read_text_column();
  group.wait_event_type = query.read_text_column();
  group.wait_event = query.read_text_column();
  const Timestamp last_sampled = timestamp_from_unix_seconds(query.read_int_column());
  const std::string stored_text = query.read_text_column();
  group.query = query_for_display(stored_text, last_sampled, group.backend_type, /*activity=*/"");

  // The server computes the query id of a utility statement from its constants, so the id could be used to
  // test guesses at a password.
  if (query_id_may_reveal_password(stored_text)) {
    group.query_id = 0;
    group.key.query_id_or_hash = hash_statement(group.query);
  }
  return group;
}

Samples Recording::read_samples(Window window, SampleResolution resolution) const {
  const KeyRange keys = timeline_keys_for(database_, window);
  const SecondsByKey downsampled_rows = select_seconds_by_key(
      database_, "SELECT at, seconds FROM timeline WHERE at >= ? AND at < ? AND seconds > 1", keys);
  std::vector<SampleRange> ranges{{SampleResolution::kBySecond, keys}};
  if (resolution == SampleResolution::kByMinute) ranges = split_into_minutes(keys, downsampled_rows);

  // Each sample group is read when the first of its samples is found.
  Samples result;
  Query group_query = database_.query(kSelectSampleGroup);
  std::unordered_map<int64_t, uint32_t> group_index_by_id;
  const auto index_of_group = [&](int64_t id) {
    const auto [entry, is_new] = group_index_by_id.try_emplace(id, result.groups.size());
    if (is_new) result.groups.push_back(read_sample_group(group_query, id));
    return entry->second;
  };

  for (const SampleRange& range : ranges) {
    const bool is_by_minute = range.resolution == SampleResolution::kByMinute;
    const char* sql = is_by_minute ? "SELECT at, kind, backend_ms FROM minutes WHERE at >= ? AND at < ?"
                                   : "SELECT at, kind, backend_ms FROM samples WHERE at >= ? AND at < ?";
    Query query = database_.query(sql);
    query.with_parameters(range.keys.since, range.keys.until);
    while (query.next_row()) {
      const int64_t key = query.read_int_column();
      Samples::Sample sample{};
      sample.start_second = to_seconds_since_2000(key);
      sample.duration_seconds = is_by_minute ? 60 : length_of_timeline_row(key, downsampled_rows);
      sample.group_index = index_of_group(query.read_int_column());
      sample.ms = query.read_int_column();
      result.samples.push_back(sample);
    }
  }
  return result;
}

// Adds the timeline and its samples, with their texts.
void Recording::add_timeline(SampleResolution resolution, HistoryData& data) const {
  for_each_timeline_row(data.window, [&](const TimelineRow& row) {
    const TimelineTotals totals = totals_of_row(row);
    const bool joins_previous = resolution == SampleResolution::kByMinute && !data.timeline.empty() &&
                                data.timeline.back().end() == totals.start() && row.start_second % 60 != 0;
    if (!joins_previous) {
      data.timeline.push_back(totals);
      return;
    }
    TimelineTotals& minute = data.timeline.back();
    minute.duration_seconds += totals.duration_seconds;
    minute.sampled_seconds += totals.sampled_seconds;
    minute.active_ms += totals.active_ms;
    minute.transactions += totals.transactions;
    if (!totals.were_locks_counted) minute.were_locks_counted = false;
  });

  const Samples samples = read_samples(data.window, resolution);
  for (const DecodedSampleGroup& decoded : samples.groups) {
    SampleGroup& group = data.samples.groups.emplace_back();
    group.key = decoded.key;
    group.has_query_id = decoded.query_id != 0 ? 1 : 0;
    group.datname = temporary_copy(decoded.datname);
    group.usename = temporary_copy(decoded.usename);
    group.application_name = temporary_copy(decoded.application_name);
    group.backend_type = temporary_copy(decoded.backend_type);
    group.wait_event_type = temporary_copy(decoded.wait_event_type);
    group.wait_event = temporary_copy(decoded.wait_event);
    if (!decoded.query.empty())
      data.add_text({decoded.key, /*encoding=*/0, /*charset=*/{}, temporary_copy(decoded.query)});
  }
  data.samples.samples.reserve(samples.samples.size());
  for (const Samples::Sample& sample : samples.samples) {
    const uint64_t ms = std::min<uint64_t>(sample.ms, kMaxTimestamp);
    data.samples.add_sample({sample.start_second, sample.duration_seconds}, sample.group_index, {ms});
  }
}

void Recording::add_texts(const TempSet<TextKey>& keys, TempMap<TextKey, StatementTextRecord>& texts) const {
  Query select_text = database_.query(
      "SELECT last_at, query FROM queries LEFT JOIN query_uses USING (userid, datid, query_key) "
      "WHERE (userid, datid, query_key) = (?, ?, ?)");
  for (const TextKey& key : keys) {
    if (texts.count(key) != 0) continue;
    if (!select_text.with_parameters(key.userid, key.datid, key.query_id_or_hash).next_row()) continue;
    const Timestamp last_used = timestamp_from_unix_seconds(select_text.read_int_column());
    const std::string text =
        query_for_display(select_text.read_text_column(), last_used, kClientBackend, /*activity=*/"");
    texts[key] = {key, /*encoding=*/0, /*charset=*/{}, temporary_copy(text)};
  }
}

HistoryData Recording::read_series(Window window, uint32_t type_mask) const {
  // A week has too many seconds to read them all.
  constexpr int64_t kLongestWindowBySecond = 4 * 3600 * kMicrosPerSecond;
  const bool is_long = window.until - window.since > kLongestWindowBySecond;
  const SampleResolution resolution = is_long ? SampleResolution::kByMinute : SampleResolution::kBySecond;
  HistoryData data;
  data.window = window;
  if (mask_has_type(type_mask, kTimelineBlock)) add_timeline(resolution, data);
  if (!has_series_) return data;
  const TempSet<TextKey> text_keys = read_recorded_series(database_, type_mask, resolution, data);
  if (mask_has_type(type_mask, kTextBlock)) add_texts(text_keys, data.texts);
  data.events_since = std::max(window.since, stored_range().since);
  return data;
}

std::optional<QueueSample> Recording::read_queues_at(Timestamp time) const {
  std::optional<QueueSample> queues = has_series_ ? read_recorded_queues(database_, time) : std::nullopt;
  if (!queues) return std::nullopt;
  TempSet<TextKey> text_keys;
  for (const QueuedProcess& process : queues->processes) {
    for (const TextKey& key : text_keys_of(process)) text_keys.insert(key);
  }
  add_texts(text_keys, queues->texts);
  return queues;
}

// Reads the current row of a query from select_episodes_sql(), and stores its strings in `texts`.
DecodedEpisode Recording::read_episode(Query& query, TextPool& texts) const {
  DecodedEpisode episode{};
  episode.pid = static_cast<int32_t>(query.read_int_column());
  episode.max_blocked_count = static_cast<uint32_t>(query.read_int_column());
  episode.began = timestamp_from_unix_micros(query.read_int_column());
  episode.ended = timestamp_from_unix_micros(query.read_int_column());
  episode.query_id = query.read_int_column();
  episode.datname = texts.store(query.read_text_column());
  episode.usename = texts.store(query.read_text_column());
  episode.application_name = texts.store(query.read_text_column());
  episode.backend_type = texts.store(query.read_text_column());
  episode.activity = texts.store(query.read_text_column());

  const std::string stored_text = query.read_text_column();
  if (query_id_may_reveal_password(stored_text)) episode.query_id = 0;
  episode.query =
      texts.store(query_for_display(stored_text, episode.began, episode.backend_type, episode.activity));

  episode.wait_event_type = texts.store(query.read_text_column());
  episode.wait_event = texts.store(query.read_text_column());
  episode.waits_for = texts.store(query.read_text_column());

  // An Episode has the pids of its blockers as a string of raw bytes.
  if (const std::optional<std::vector<int32_t>> pids = parse_pid_array(query.read_text_column())) {
    const std::string_view bytes(reinterpret_cast<const char*>(pids->data()), pids->size() * sizeof(int32_t));
    episode.packed_blocker_pids = texts.store(bytes);
    episode.are_blockers_known = true;
  }
  episode.text_hash = query.read_int_column();
  return episode;
}

EpisodeList Recording::read_episodes(Window window, EpisodeFilter filter) const {
  const int64_t since_us = window.since - kUnixEpoch;
  const int64_t until_us = window.until - kUnixEpoch;

  // The table `thinned` lists the periods for which episodes are missing.
  EpisodeList result;
  result.is_incomplete =
      database_.select_int("SELECT 1 FROM thinned WHERE since_us < ? AND until_us > ?", until_us, since_us)
          .has_value();

  const std::string sql = select_episodes_sql(filter, /*with_text_hash=*/was_recorded_without_text_);
  Query query = database_.query(sql.c_str());
  for (int64_t scale = 0; scale <= kUnfinishedEpisodeScale; ++scale) {
    query.with_parameters(scale, since_us, until_us);
    while (query.next_row()) result.add(read_episode(query, result.texts()));
  }
  return result;
}

}  // namespace fastpaths
