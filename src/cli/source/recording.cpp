// Answers the questions of past.h from a recording of any format. Its numbers are not trusted to be in range.
#include "cli/source/recording.h"

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "cli/text/failure.h"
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

std::optional<int64_t> find_row_overlapping(const Database& database, int64_t since, int64_t until) {
  return database.number(
      "SELECT at FROM (SELECT * FROM timeline WHERE at < ?2 ORDER BY at DESC LIMIT 1) WHERE at + seconds > "
      "?1",
      since, until);
}

Recording::Recording(const std::string& path) : database_(path, Database::kRead) {
  database_.execute("BEGIN");  // all answers are of one moment, though a recorder goes on
  is_format_1_ = database_.format_version() == 1;
  if (!is_format_1_) {
    const auto end_of_format_1 = database_.number("SELECT until FROM runs WHERE began_us IS NULL");
    if (database_.number("SELECT keeps_constants FROM settings") == 1)
      constants_shown_from_ = to_second(end_of_format_1.value_or(0)) * kMicrosPerSecond;
    was_recorded_without_text_ = database_.number("SELECT lacks_query_text FROM settings") == 1;
  }
  server_.visibility = ProcessVisibility::kGone;
  Database::Query row =
      database_.query("SELECT system_identifier, data_directory, cluster_name, port FROM server");
  if (!row.next()) return;
  server_.system_identifier = row.number();
  server_.data_directory = row.text();
  server_.cluster_name = row.text();
  server_.port = static_cast<uint32_t>(row.number());
}

std::vector<std::string> Recording::caveats() const {
  if (!was_recorded_without_text_ || hides_query_text()) return {};
  return {fmt::format("--no-query-text has left statements out of {}", database_.path())};
}

std::string Recording::shown(const std::string& query, Timestamp time, std::string_view backend_type,
                             std::string_view activity) const {
  return time >= constants_shown_from_ ? query : normalized(query, backend_type, activity);
}

Window Recording::extent() const {
  Database::Query row = database_.query(
      "SELECT (SELECT min(at) FROM timeline), at, seconds FROM timeline ORDER BY at DESC LIMIT 1");
  if (!row.next()) return {};
  const int64_t first = to_second(row.number());
  const int64_t last = to_second(row.number());
  return {first * kMicrosPerSecond, (last + to_width(row.number())) * kMicrosPerSecond};
}

Timestamp Recording::newest() const {
  if (is_format_1_) return extent().until;
  const auto after_clock_was_set_back = database_.number(
      "SELECT until FROM (SELECT * FROM runs ORDER BY id DESC LIMIT 1) WHERE until < (SELECT max(until) FROM "
      "runs)");
  return after_clock_was_set_back ? to_second(*after_clock_was_set_back) * kMicrosPerSecond : extent().until;
}

std::pair<int64_t, int64_t> Recording::frames_in(Window window) const {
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
  const auto [first, end] = frames_in(window);
  std::map<int64_t, int64_t> repeats;
  if (!is_format_1_) {
    Database::Query repeat = database_.query("SELECT at, seconds FROM repeats WHERE at >= ? AND at < ?");
    for (repeat.with(first, end); repeat.next();)
      repeats.insert({repeat.number(), to_width(repeat.number())});
  }
  Database::Query row = database_.query(
      "SELECT at, seconds, running_ms, waiting_ms, idle_in_transaction_ms, idle_ms, transactions, requests, "
      "overflows, connects, exits, starts, overflows IS NULL FROM timeline WHERE at >= ? AND at < ? ORDER BY "
      "at");
  for (row.with(first, end); row.next();) {
    const int64_t at = row.number();
    TimelineRow frame{to_second(at), to_width(row.number()), {}};
    for (uint64_t& value : frame.values) value = row.number();
    if (frame.values[kTimelineServerStarts] != 0 && !is_format_1_)
      frame.run = to_time(database_.number("SELECT min(began_us) FROM runs WHERE since = ?", at).value_or(0));
    visit(frame);
    const auto repeat = repeats.find(at);
    int64_t seconds_left = repeat != repeats.end() ? repeat->second : 0;
    for (int pass = 0; seconds_left > 0 && pass < kMostPasses; ++pass) {
      visit({frame.second, std::min(seconds_left, frame.seconds), {}});
      seconds_left -= frame.seconds;
    }
  }
}

DecodedSampleGroup Recording::read_kind(Database::Query& query, int64_t id) const {
  if (!query.with(id).next())
    throw Failure("the recording {} is damaged: it lacks kind {}", database_.path(), id);
  DecodedSampleGroup kind{};
  kind.key.userid = static_cast<uint32_t>(query.number());
  kind.key.datid = static_cast<uint32_t>(query.number());
  kind.key.query = query.number();
  kind.query_id = query.number();
  for (std::string* text : {&kind.datname, &kind.usename, &kind.application_name, &kind.backend_type,
                            &kind.wait_event_type, &kind.wait_event})
    *text = query.text();
  const Timestamp last_sampled = to_second(query.number()) * kMicrosPerSecond;
  const std::string stored = query.text();
  kind.query = shown(stored, last_sampled, kind.backend_type, "");
  if (query_id_may_reveal_password(stored)) {
    kind.query_id = 0;
    kind.key.query = text_hash_of(kind.query);
  }
  return kind;
}

// The sums by the minute have a folded row in the minute in which it begins. So a minute with a row that
// reaches beyond it is read by the second, and only that minute.
Samples Recording::read_samples(Window window, Grain grain) const {
  const auto [first, end] = frames_in(window);
  std::map<int64_t, int64_t> folded_widths;
  std::set<int64_t> crossed_minutes;
  Database::Query folded =
      database_.query("SELECT at, seconds FROM timeline WHERE at >= ? AND at < ? AND seconds > 1");
  for (folded.with(first, end); folded.next();) {
    const int64_t at = folded.number();
    const int64_t seconds = to_width(folded.number());
    folded_widths[at] = seconds;
    if (crosses_minute(at, seconds)) crossed_minutes.insert(at / 60 * 60);
  }

  Samples all;
  std::unordered_map<int64_t, uint32_t> kinds;
  Database::Query kind = database_.query(
      "SELECT userid, datid, query_key, query_id, datname, usename, application_name, backend_type, "
      "wait_event_type, wait_event, last_at, query FROM kinds LEFT JOIN queries USING (userid, datid, "
      "query_key) "
      "WHERE id = ?");
  const auto read = [&](Grain table, int64_t since, int64_t until) {
    Database::Query row = database_.query(
        table == kByMinute ? "SELECT at, kind, backend_ms FROM minutes WHERE at >= ? AND at < ?"
                           : "SELECT at, kind, backend_ms FROM samples WHERE at >= ? AND at < ?");
    for (row.with(since, until); row.next();) {
      const int64_t at = row.number();
      const auto [known, is_new] = kinds.try_emplace(row.number(), all.kinds.size());
      if (is_new) all.kinds.push_back(read_kind(kind, known->first));
      const auto width = table == kBySecond ? folded_widths.find(at) : folded_widths.end();
      const int64_t seconds = table == kByMinute ? 60 : width != folded_widths.end() ? width->second : 1;
      all.samples.push_back({to_second(at), static_cast<uint32_t>(std::min<int64_t>(seconds, UINT32_MAX)),
                             known->second, static_cast<uint64_t>(row.number())});
    }
  };
  const int64_t first_minute = grain == kByMinute ? std::min((first + 59) / 60 * 60, end) : end;
  const int64_t end_of_minutes = std::max(end / 60 * 60, first_minute);
  read(kBySecond, first, first_minute);
  int64_t reached = first_minute;
  for (const int64_t minute : crossed_minutes) {
    if (minute < first_minute || minute >= end_of_minutes) continue;
    read(kByMinute, reached, minute);
    reached = minute + 60;
    read(kBySecond, minute, reached);
  }
  read(kByMinute, reached, end_of_minutes);
  read(kBySecond, end_of_minutes, end);
  return all;
}

// One range of the index for each scale finds those that began earlier.
Episodes Recording::read_episodes(Window window, Which which) const {
  const int64_t since = window.since - kUnixEpoch;
  const int64_t until = window.until - kUnixEpoch;
  Episodes all{};
  all.is_thinned =
      database_.number("SELECT 1 FROM thinned WHERE since_us < ? AND until_us > ?", until, since).has_value();
  const char* text_hash =
      was_recorded_without_text_
          ? "(SELECT text_hash FROM episode_hashes h WHERE (h.began_us, h.pid) = (e.began_us, e.pid))"
          : "NULL";
  const char* filter = which == kAll            ? ""
                       : which == kOnlyBlockers ? "AND blocks > 0"
                                                : "AND (blocks > 0 OR held_up_by <> '[]')";
  const std::string sql = fmt::format(
      "SELECT pid, blocks, began_us, ended_us, query_id, datname, usename, application_name, backend_type, "
      "activity, query, wait_event_type, wait_event, waits_for, held_up_by, {} FROM episodes e "
      "WHERE scale = ?1 AND began_us >= ?2 - (1000000 << ?1) AND began_us < ?3 "
      "AND (ended_us IS NULL OR ended_us > ?2) {}",
      text_hash, filter);
  Database::Query row = database_.query(sql.c_str());
  for (int64_t scale = 0; scale <= kOpenScale; ++scale) {
    for (row.with(scale, since, until); row.next();) {
      HistoryEpisode& episode = all.list.emplace_back();
      episode.pid = static_cast<int32_t>(row.number());
      episode.blocks = static_cast<uint32_t>(row.number());
      episode.began = to_time(row.number());
      episode.ended = to_time(row.number());
      episode.query_id = row.number();
      for (std::string* text : {&episode.datname, &episode.usename, &episode.application_name,
                                &episode.backend_type, &episode.activity, &episode.query,
                                &episode.wait_event_type, &episode.wait_event, &episode.waits_for})
        *text = row.text();
      if (query_id_may_reveal_password(episode.query)) episode.query_id = 0;
      episode.query = shown(episode.query, episode.began, episode.backend_type, episode.activity);
      episode.holders = to_pids(row.text());
      episode.text_hash = row.number();
    }
  }
  return all;
}

}  // namespace fastpaths
