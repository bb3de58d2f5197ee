// Answers the questions of past.h from a recording of any format. Its numbers are not trusted to be in range.
#include "cli/source/recording.h"

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "cli/text/output.h"
#include "cli/text/statement_text.h"
#include "history/normalize.h"

namespace fastpaths {
namespace {

constexpr int64_t kLatestSecond = kLatestTime / kMicrosPerSecond / 2;

int64_t to_second(int64_t at) {
  return std::clamp(at, kUnixSecondsAtTimestampZero, kLatestSecond) - kUnixSecondsAtTimestampZero;
}
int64_t to_width(int64_t seconds) { return std::clamp<int64_t>(seconds, 1, kLatestSecond); }
Timestamp to_time(int64_t unix_micros) {
  return std::clamp(unix_micros, -kUnixEpoch, kLatestTime) + kUnixEpoch;
}

std::optional<std::vector<int32_t>> to_pids(const std::string& text) {
  const auto json = nlohmann::json::parse(text, nullptr, false);
  const bool is_valid = json.is_array() && std::all_of(json.begin(), json.end(), [](const auto& pid) {
                          return pid.is_number_integer();
                        });
  return is_valid ? std::optional(json.get<std::vector<int32_t>>()) : std::nullopt;
}

}  // namespace

std::optional<int64_t> find_row_overlapping(const RecordingDatabase& database, int64_t since, int64_t until) {
  return database.select_int(
      "SELECT at FROM (SELECT * FROM timeline WHERE at < ?2 ORDER BY at DESC LIMIT 1) WHERE at + seconds > "
      "?1",
      since, until);
}

Recording::Recording(const std::string& path) : database_(path, RecordingDatabase::kRead) {
  database_.execute("BEGIN");  // all answers are of one moment, though a recorder goes on
  is_format_1_ = database_.format_version() == 1;
  if (!is_format_1_) {
    const auto end_of_format_1 = database_.select_int("SELECT until FROM runs WHERE began_us IS NULL");
    if (database_.select_int("SELECT keeps_constants FROM settings") == 1)
      constants_shown_from_ = to_second(end_of_format_1.value_or(0)) * kMicrosPerSecond;
    was_recorded_without_text_ = database_.select_int("SELECT lacks_query_text FROM settings") == 1;
  }
  server_.visibility = ProcessVisibility::kGone;
  RecordingDatabase::Query row =
      database_.query("SELECT system_identifier, data_directory, cluster_name, port FROM server");
  if (!row.next()) return;
  server_.system_identifier = row.next_int();
  server_.data_directory = row.next_text();
  server_.cluster_name = row.next_text();
  server_.port = static_cast<uint32_t>(row.next_int());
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
  RecordingDatabase::Query row = database_.query(
      "SELECT (SELECT min(at) FROM timeline), at, seconds FROM timeline ORDER BY at DESC LIMIT 1");
  if (!row.next()) return {};
  const int64_t first = to_second(row.next_int());
  const int64_t last = to_second(row.next_int());
  return {first * kMicrosPerSecond, (last + to_width(row.next_int())) * kMicrosPerSecond};
}

Timestamp Recording::last_sampled_at() const {
  if (is_format_1_) return stored_range().until;
  const auto after_clock_was_set_back = database_.select_int(
      "SELECT until FROM (SELECT * FROM runs ORDER BY id DESC LIMIT 1) WHERE until < (SELECT max(until) FROM "
      "runs)");
  return after_clock_was_set_back ? to_second(*after_clock_was_set_back) * kMicrosPerSecond
                                  : stored_range().until;
}

std::pair<int64_t, int64_t> Recording::timeline_key_range(Window window) const {
  const int64_t since = (window.since - kUnixEpoch) / kMicrosPerSecond;
  const auto covering = find_row_overlapping(database_, since, since + 1);
  return {std::max<int64_t>(covering.value_or(since), 0),
          (window.until - kUnixEpoch + kMicrosPerSecond - 1) / kMicrosPerSecond};
}

// A row that has the sums of several passes through its time is followed by an empty frame for each later
// pass.
void Recording::for_each_timeline_row(Window window,
                                      const std::function<void(const TimelineRow&)>& visit) const {
  constexpr int kMostPasses = 1000;
  const auto [first, end] = timeline_key_range(window);
  std::map<int64_t, int64_t> repeats;
  if (!is_format_1_) {
    RecordingDatabase::Query repeat =
        database_.query("SELECT at, seconds FROM repeats WHERE at >= ? AND at < ?");
    for (repeat.with_parameters(first, end); repeat.next();)
      repeats.insert({repeat.next_int(), to_width(repeat.next_int())});
  }
  RecordingDatabase::Query row = database_.query(
      "SELECT at, seconds, running_ms, waiting_ms, idle_in_transaction_ms, idle_ms, transactions, requests, "
      "overflows, connects, exits, starts, overflows IS NULL FROM timeline WHERE at >= ? AND at < ? ORDER BY "
      "at");
  for (row.with_parameters(first, end); row.next();) {
    const int64_t at = row.next_int();
    TimelineRow frame{to_second(at), to_width(row.next_int()), {}};
    for (uint64_t& value : frame.values) value = row.next_int();
    if (frame.values[kTimelineServerStarts] != 0 && !is_format_1_)
      frame.run =
          to_time(database_.select_int("SELECT min(began_us) FROM runs WHERE since = ?", at).value_or(0));
    visit(frame);
    const auto repeat = repeats.find(at);
    int64_t seconds_left = repeat != repeats.end() ? repeat->second : 0;
    for (int pass = 0; seconds_left > 0 && pass < kMostPasses; ++pass) {
      visit({frame.second, std::min(seconds_left, frame.seconds), {}});
      seconds_left -= frame.seconds;
    }
  }
}

DecodedSampleGroup Recording::read_sample_group(RecordingDatabase::Query& query, int64_t id) const {
  if (!query.with_parameters(id).next())
    throw Failure("the recording {} is damaged: it lacks kind {}", database_.path(), id);
  DecodedSampleGroup sample_group{};
  sample_group.key.userid = static_cast<uint32_t>(query.next_int());
  sample_group.key.datid = static_cast<uint32_t>(query.next_int());
  sample_group.key.query = query.next_int();
  sample_group.query_id = query.next_int();
  for (std::string* text :
       {&sample_group.datname, &sample_group.usename, &sample_group.application_name,
        &sample_group.backend_type, &sample_group.wait_event_type, &sample_group.wait_event})
    *text = query.next_text();
  const Timestamp last_sampled = to_second(query.next_int()) * kMicrosPerSecond;
  const std::string stored = query.next_text();
  sample_group.query = query_for_display(stored, last_sampled, sample_group.backend_type, "");
  if (query_id_may_reveal_password(stored)) {
    sample_group.query_id = 0;
    sample_group.key.query = hash_statement(sample_group.query);
  }
  return sample_group;
}

// The sums by the minute have a folded row in the minute in which it begins. So a minute with a row that
// reaches beyond it is read by the second, and only that minute.
Samples Recording::read_samples(Window window, SampleResolution resolution) const {
  const auto [first, end] = timeline_key_range(window);
  std::map<int64_t, int64_t> folded_widths;
  std::set<int64_t> crossed_minutes;
  RecordingDatabase::Query folded =
      database_.query("SELECT at, seconds FROM timeline WHERE at >= ? AND at < ? AND seconds > 1");
  for (folded.with_parameters(first, end); folded.next();) {
    const int64_t at = folded.next_int();
    const int64_t seconds = to_width(folded.next_int());
    folded_widths[at] = seconds;
    if (crosses_minute(at, seconds)) crossed_minutes.insert(at / 60 * 60);
  }

  Samples all;
  std::unordered_map<int64_t, uint32_t> kinds;
  RecordingDatabase::Query sample_group = database_.query(
      "SELECT userid, datid, query_key, query_id, datname, usename, application_name, backend_type, "
      "wait_event_type, wait_event, last_at, query FROM kinds LEFT JOIN queries USING (userid, datid, "
      "query_key) "
      "WHERE id = ?");
  const auto read = [&](SampleResolution table, int64_t since, int64_t until) {
    RecordingDatabase::Query row =
        database_.query(table == SampleResolution::kByMinute
                            ? "SELECT at, kind, backend_ms FROM minutes WHERE at >= ? AND at < ?"
                            : "SELECT at, kind, backend_ms FROM samples WHERE at >= ? AND at < ?");
    for (row.with_parameters(since, until); row.next();) {
      const int64_t at = row.next_int();
      const auto [known, is_new] = kinds.try_emplace(row.next_int(), all.groups.size());
      if (is_new) all.groups.push_back(read_sample_group(sample_group, known->first));
      const auto width = table == SampleResolution::kBySecond ? folded_widths.find(at) : folded_widths.end();
      const int64_t seconds = table == SampleResolution::kByMinute ? 60
                              : width != folded_widths.end()       ? width->second
                                                                   : 1;
      all.samples.push_back({to_second(at), static_cast<uint32_t>(std::min<int64_t>(seconds, UINT32_MAX)),
                             known->second, static_cast<uint64_t>(row.next_int())});
    }
  };
  const int64_t first_minute =
      resolution == SampleResolution::kByMinute ? std::min((first + 59) / 60 * 60, end) : end;
  const int64_t end_of_minutes = std::max(end / 60 * 60, first_minute);
  read(SampleResolution::kBySecond, first, first_minute);
  int64_t reached = first_minute;
  for (const int64_t minute : crossed_minutes) {
    if (minute < first_minute || minute >= end_of_minutes) continue;
    read(SampleResolution::kByMinute, reached, minute);
    reached = minute + 60;
    read(SampleResolution::kBySecond, minute, reached);
  }
  read(SampleResolution::kByMinute, reached, end_of_minutes);
  read(SampleResolution::kBySecond, end_of_minutes, end);
  return all;
}

// Reads the current row of the query in read_episodes(), and stores its strings in `texts`.
DecodedEpisode Recording::read_episode(RecordingDatabase::Query& row, TextPool& texts) const {
  DecodedEpisode episode{};
  episode.pid = static_cast<int32_t>(row.next_int());
  episode.blocks = static_cast<uint32_t>(row.next_int());
  episode.began = to_time(row.next_int());
  episode.ended = to_time(row.next_int());
  episode.query_id = row.next_int();
  for (std::string_view* text : {&episode.datname, &episode.usename, &episode.application_name,
                                 &episode.backend_type, &episode.activity})
    *text = texts.store(row.next_text());

  const std::string stored_query = row.next_text();
  if (query_id_may_reveal_password(stored_query)) episode.query_id = 0;
  episode.query =
      texts.store(query_for_display(stored_query, episode.began, episode.backend_type, episode.activity));
  for (std::string_view* text : {&episode.wait_event_type, &episode.wait_event, &episode.waits_for})
    *text = texts.store(row.next_text());

  if (const std::optional<std::vector<int32_t>> pids = to_pids(row.next_text())) {
    episode.are_blockers_known = true;
    episode.holders =
        texts.store({reinterpret_cast<const char*>(pids->data()), pids->size() * sizeof(int32_t)});
  }
  episode.text_hash = row.next_int();
  return episode;
}

// One range of the index for each scale finds those that began earlier.
EpisodeList Recording::read_episodes(Window window, EpisodeFilter filter) const {
  const int64_t since = window.since - kUnixEpoch;
  const int64_t until = window.until - kUnixEpoch;
  EpisodeList all;
  all.is_incomplete =
      database_.select_int("SELECT 1 FROM thinned WHERE since_us < ? AND until_us > ?", until, since)
          .has_value();
  const char* text_hash =
      was_recorded_without_text_
          ? "(SELECT text_hash FROM episode_hashes h WHERE (h.began_us, h.pid) = (e.began_us, e.pid))"
          : "NULL";
  const char* condition = filter == EpisodeFilter::kAll            ? ""
                          : filter == EpisodeFilter::kOnlyBlockers ? "AND blocks > 0"
                                                                   : "AND (blocks > 0 OR held_up_by <> '[]')";
  const std::string sql = fmt::format(
      "SELECT pid, blocks, began_us, ended_us, query_id, datname, usename, application_name, backend_type, "
      "activity, query, wait_event_type, wait_event, waits_for, held_up_by, {} FROM episodes e "
      "WHERE scale = ?1 AND began_us >= ?2 - (1000000 << ?1) AND began_us < ?3 "
      "AND (ended_us IS NULL OR ended_us > ?2) {}",
      text_hash, condition);
  RecordingDatabase::Query row = database_.query(sql.c_str());
  for (int64_t scale = 0; scale <= kUnfinishedEpisodeScale; ++scale) {
    for (row.with_parameters(scale, since, until); row.next();) all.add(read_episode(row, all.texts()));
  }
  return all;
}

}  // namespace fastpaths
