// Works out which periods of a recording (the SQLite file of --record) to keep, and deletes the rows outside
// them. All times in this file are Unix times in seconds.
//
// docs/recordings.md describes the tables. `timeline` has the totals of each second. `kinds` has the sample
// groups (combinations of statement, client and wait event), whose time is in `samples` and `minutes`.
// `thinned` lists the periods from which episodes are missing, and `repeats` the seconds that were sampled
// again after the clock was set back.
#include "cli/history/pruning.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "cli/source/recording.h"
#include "cli/source/series_tables.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

constexpr int64_t kDefaultKeepSeconds = 7 * 86400;
constexpr int64_t kDefaultMaxBytes = int64_t{1} << 30;

// This is larger than any time or age in a recording, but does not overflow when converted to microseconds.
constexpr int64_t kInfiniteSeconds = int64_t{1} << 42;

// Includes `since` and excludes `until`.
struct Period {
  int64_t since;
  int64_t until;
};

// ---- Deleting rows ----

// Returns the beginnings of the names of the series' tables, such as "error" for error_samples.
std::vector<std::string> series_prefixes() {
  std::vector<std::string> prefixes;
  for_each_series_type([&](auto group) { prefixes.emplace_back(kSeriesTables<decltype(group)>.prefix); });
  return prefixes;
}

// Deletes the rows that start in the period. An episode (a long or blocking statement, wait or idle
// transaction) stays if it continues after the period. Returns whether any timeline row was deleted.
bool delete_period(const RecordingDatabase& database, Period period) {
  const auto delete_from = [&](const std::string& table, const std::string& condition) {
    const std::string sql = fmt::format("DELETE FROM {} WHERE {}", table, condition);
    database.query(sql.c_str()).with_parameters(period.since, period.until).run();
  };
  const std::string episode_is_in_period =
      "began_us >= ?1 * 1000000 AND began_us < ?2 * 1000000 AND ended_us <= ?2 * 1000000";
  delete_from("episode_hashes",
              "(began_us, pid) IN (SELECT began_us, pid FROM episodes WHERE " + episode_is_in_period + ")");
  delete_from("episodes", episode_is_in_period);
  delete_from("thinned", "since_us >= ?1 * 1000000 AND until_us <= ?2 * 1000000");
  const std::string queue_is_in_period =
      "taken_us >= ?1 * 1000000 AND taken_us < ?2 * 1000000 AND until_us <= ?2 * 1000000";
  delete_from("queue_processes",
              "taken_us IN (SELECT taken_us FROM queues WHERE " + queue_is_in_period + ")");
  delete_from("queues", queue_is_in_period);
  delete_from("events", "at_us >= ?1 * 1000000 AND at_us < ?2 * 1000000");
  for (const std::string& prefix : series_prefixes()) {
    delete_from(prefix + "_samples", "at >= ?1 AND at < ?2");
    delete_from(prefix + "_minutes", "at >= ?1 AND at < ?2");
  }
  for (const char* table : {"samples", "minutes", "repeats", "timeline"})
    delete_from(table, "at >= ?1 AND at < ?2");

  // changes() is the row count of the last DELETE, which was on the timeline.
  return database.select_int("SELECT changes()") != 0;
}

// Deletes the statement texts that nothing refers to, and returns the free pages to the file system.
void delete_unused_texts_and_vacuum(const RecordingDatabase& database) {
  database.execute(
      "DELETE FROM queries WHERE NOT EXISTS (SELECT * FROM kinds k "
      "  WHERE (k.query_key, k.userid, k.datid) = (queries.query_key, queries.userid, queries.datid)) "
      "AND NOT EXISTS (SELECT * FROM query_uses u "
      "  WHERE (u.query_key, u.userid, u.datid) = (queries.query_key, queries.userid, queries.datid))");
  database.execute("PRAGMA incremental_vacuum");
}

// Rounds `time` down to a minute. A timeline row can cover several seconds. If such a row starts earlier and
// reaches into that minute, the row must be kept, so the result is the minute in which the row starts.
int64_t first_minute_to_keep(const RecordingDatabase& database, int64_t time) {
  const int64_t minute = start_of_minute(time);
  const std::optional<int64_t> row_start = find_row_overlapping(database, minute, minute + 1);
  return start_of_minute(row_start.value_or(minute));
}

void delete_before(const RecordingDatabase& database, int64_t time) {
  const int64_t cutoff = first_minute_to_keep(database, time);
  if (!delete_period(database, {-kInfiniteSeconds, cutoff})) return;
  std::vector<std::string> tables{"kinds", "query_uses"};
  for (const std::string& prefix : series_prefixes()) tables.push_back(prefix + "_groups");
  for (const std::string& table : tables)
    database.query(fmt::format("DELETE FROM {} WHERE last_at < ?", table).c_str())
        .with_parameters(cutoff)
        .run();
  delete_unused_texts_and_vacuum(database);
}

// Deletes the rows between the periods, and after the last of them. `periods` must be sorted by their start.
void delete_between_and_after(const RecordingDatabase& database, const std::vector<Period>& periods) {
  bool has_deleted = false;
  int64_t gap_start = round_up_to_minute(periods.front().until);
  for (const Period& period : periods) {
    const int64_t gap_end = first_minute_to_keep(database, period.since);
    if (gap_end > gap_start && delete_period(database, {gap_start, gap_end})) has_deleted = true;
    gap_start = std::max(gap_start, round_up_to_minute(period.until));
  }
  if (delete_period(database, {gap_start, kInfiniteSeconds})) has_deleted = true;
  if (!has_deleted) return;
  database.execute("DELETE FROM kinds WHERE id NOT IN (SELECT kind FROM minutes)");
  for (const std::string& prefix : series_prefixes()) {
    database.execute(
        fmt::format("DELETE FROM {0}_groups WHERE id NOT IN (SELECT group_id FROM {0}_minutes)", prefix)
            .c_str());
  }
  delete_unused_texts_and_vacuum(database);
}

// ---- Choosing what to keep ----
//
// A run is a period of sampling without a restart or a step of the clock. The table `runs` lists them.

struct PeriodsToKeep {
  std::vector<Period> periods;           // sorted by their start
  bool do_runs_reach_age_limit = false;  // the runs add up to at least the time that is to be kept
};

// Goes through the runs in the reverse order of recording, until their lengths add up to `keep_seconds`. If
// all runs together are shorter than that, the period of the first recorded run is extended backwards by the
// difference. So a row from before that run, such as an episode, is also kept until it reaches the age limit.
PeriodsToKeep find_periods_to_keep(const RecordingDatabase& database, int64_t keep_seconds) {
  PeriodsToKeep result;
  std::vector<Period>& periods = result.periods;
  int64_t remaining_seconds = keep_seconds;
  RecordingDatabase::Query runs = database.query("SELECT since, until FROM runs ORDER BY id DESC");
  while (remaining_seconds > 0 && runs.next_row()) {
    const int64_t since = std::clamp<int64_t>(runs.read_int_column(), 0, kInfiniteSeconds);
    const int64_t until = std::clamp<int64_t>(runs.read_int_column(), since, kInfiniteSeconds);
    const int64_t seconds_from_run = std::min(until - since, remaining_seconds);
    periods.push_back({until - seconds_from_run, until});
    remaining_seconds -= seconds_from_run;
  }
  result.do_runs_reach_age_limit = remaining_seconds == 0;
  if (!periods.empty()) periods.back().since -= remaining_seconds;
  std::sort(periods.begin(), periods.end(),
            [](const Period& a, const Period& b) { return a.since < b.since; });
  return result;
}

// Whether any run starts before the previous run ends.
bool was_clock_set_back(const RecordingDatabase& database) {
  const char* sql =
      "SELECT 1 FROM runs earlier JOIN runs later ON later.id = earlier.id + 1 "
      "WHERE later.since < earlier.until";
  return database.select_int(sql).has_value();
}

// Keeps the most recently sampled `keep_seconds` seconds, and deletes all other rows.
void delete_expired_rows(const RecordingDatabase& database, int64_t keep_seconds) {
  const auto [periods, do_runs_reach_age_limit] = find_periods_to_keep(database, keep_seconds);
  if (periods.empty()) return;
  delete_before(database, periods.front().since);

  // After the clock has been set back, an expired row can have a later time than the rows that stay.
  if (do_runs_reach_age_limit && was_clock_set_back(database)) delete_between_and_after(database, periods);
}

// ---- The stored limits ----

int64_t size_in_bytes(const RecordingDatabase& database) {
  return database.select_int("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
      .value_or(0);
}

int64_t stored_keep_seconds(const RecordingDatabase& database) {
  const std::optional<int64_t> seconds = database.select_int("SELECT keep_seconds FROM settings");
  return std::clamp<int64_t>(seconds.value_or(kInfiniteSeconds), 1, kInfiniteSeconds);
}

// Sets the limits of a recording that has none.
void store_default_limits(const RecordingDatabase& database, const RecordingLimits& given) {
  const bool is_empty = !database.select_int("SELECT 1 FROM timeline");
  if (is_empty) {
    database.query("UPDATE settings SET keep_seconds = ?, max_bytes = ?")
        .with_parameters(kDefaultKeepSeconds, kDefaultMaxBytes)
        .run();
    return;
  }

  // The file has just been migrated from format 1, which did not store its limits. The usual defaults could
  // delete rows that the user meant to keep, so the file gets no limit of age, and room to double in size.
  const int64_t max_bytes = std::max(kDefaultMaxBytes, 2 * size_in_bytes(database));
  database.query("UPDATE settings SET max_bytes = ?").with_parameters(max_bytes).run();
  if (!given.keep_seconds) {
    const int64_t max_megabytes = given.max_bytes.value_or(max_bytes) / (1024 * 1024);
    print_warning(
        fmt::format("{} does not say how long it was to be kept, so it is limited only by size, to {} MB; "
                    "use --keep to limit its age",
                    database.path(), max_megabytes));
  }
}

}  // namespace

void store_limits(const RecordingDatabase& database, const RecordingLimits& given,
                  int64_t last_sampled_second) {
  const bool has_limits = database.select_int("SELECT max_bytes FROM settings").has_value();
  if (!has_limits) store_default_limits(database, given);
  if (given.keep_seconds && *given.keep_seconds < stored_keep_seconds(database))
    delete_before(database, last_sampled_second - *given.keep_seconds);
  const char* sql =
      "UPDATE settings SET keep_seconds = coalesce(?, keep_seconds), max_bytes = coalesce(?, max_bytes)";
  database.query(sql).with_parameters(given.keep_seconds, given.max_bytes).run();
}

bool is_too_large(const RecordingDatabase& database) {
  return size_in_bytes(database) > database.select_int("SELECT max_bytes FROM settings").value_or(INT64_MAX);
}

void prune(const RecordingDatabase& database) {
  int64_t keep_seconds = stored_keep_seconds(database);
  delete_expired_rows(database, keep_seconds);

  // The size is enforced by lowering the age limit in steps of about 3%, until the file fits.
  while (keep_seconds > 1 && is_too_large(database)) {
    keep_seconds -= std::max<int64_t>(keep_seconds / 32, 1);
    delete_expired_rows(database, keep_seconds);
  }
}

}  // namespace fastpaths
