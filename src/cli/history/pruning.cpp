// Implements pruning.h: works out which stretches of time stay, and deletes the rows outside them.
#include "cli/history/pruning.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "cli/source/recording.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

constexpr int64_t kDefaultKeepSeconds = 7 * 86400;
constexpr int64_t kDefaultMaxBytes = int64_t{1} << 30;

// Beyond any time in a recording, and small enough to be turned into microseconds.
constexpr int64_t kForEver = int64_t{1} << 42;

// In seconds of Unix time, from `since` to just before `until`.
struct Stretch {
  int64_t since;
  int64_t until;
};

int64_t round_down_to_minute(int64_t at) { return at / 60 * 60; }
int64_t round_up_to_minute(int64_t at) { return (at + 59) / 60 * 60; }

int64_t bytes_of(const RecordingDatabase& database) {
  return database.select_int("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
      .value_or(0);
}

// Returns whether it deleted any row of the timeline.
bool delete_rows(const RecordingDatabase& database, Stretch stretch) {
  const auto run = [&](const char* sql) {
    database.query(sql).with_parameters(stretch.since, stretch.until).run();
  };
  run("DELETE FROM episode_hashes WHERE (began_us, pid) IN (SELECT began_us, pid FROM episodes "
      "WHERE began_us >= ?1 * 1000000 AND began_us < ?2 * 1000000 AND ended_us <= ?2 * 1000000)");
  run("DELETE FROM episodes WHERE began_us >= ?1 * 1000000 AND began_us < ?2 * 1000000 AND ended_us <= ?2 * "
      "1000000");
  run("DELETE FROM thinned WHERE since_us >= ?1 * 1000000 AND until_us <= ?2 * 1000000");
  for (const char* table : {"samples", "minutes", "repeats", "timeline"})
    run(fmt::format("DELETE FROM {} WHERE at >= ?1 AND at < ?2", table).c_str());
  return database.select_int("SELECT changes()") != 0;
}

void delete_unused_texts(const RecordingDatabase& database) {
  database.execute(
      "DELETE FROM queries WHERE NOT EXISTS (SELECT * FROM kinds k "
      "  WHERE (k.query_key, k.userid, k.datid) = (queries.query_key, queries.userid, queries.datid));"
      "PRAGMA incremental_vacuum");
}

// The minute from which rows stay if the time from `at` on is kept. A folded row that reaches it stays whole.
int64_t first_minute_to_keep(const RecordingDatabase& database, int64_t at) {
  const int64_t minute = round_down_to_minute(at);
  return round_down_to_minute(find_row_overlapping(database, minute, minute + 1).value_or(minute));
}

void delete_before(const RecordingDatabase& database, int64_t at) {
  const int64_t first_kept = first_minute_to_keep(database, at);
  if (!delete_rows(database, {-kForEver, first_kept})) return;
  database.query("DELETE FROM kinds WHERE last_at < ?").with_parameters(first_kept).run();
  delete_unused_texts(database);
}

struct KeptTime {
  std::vector<Stretch> stretches;  // by their beginning
  bool has_reached_limit = false;
};

// The last so many seconds that were recorded. If the runs have fewer, the first is extended back in time.
KeptTime find_kept_time(const RecordingDatabase& database, int64_t seconds) {
  KeptTime kept;
  RecordingDatabase::Query run = database.query("SELECT since, until FROM runs ORDER BY id DESC");
  while (seconds > 0 && run.next()) {
    const int64_t since = std::clamp<int64_t>(run.next_int(), 0, kForEver);
    const int64_t until = std::clamp<int64_t>(run.next_int(), since, kForEver);
    const int64_t taken = std::min(until - since, seconds);
    kept.stretches.push_back({until - taken, until});
    seconds -= taken;
  }
  kept.has_reached_limit = seconds == 0;
  if (!kept.stretches.empty()) kept.stretches.back().since -= seconds;
  std::sort(kept.stretches.begin(), kept.stretches.end(),
            [](const Stretch& a, const Stretch& b) { return a.since < b.since; });
  return kept;
}

// Rows that have expired lie between or after those that stay only if the clock has been set back.
void delete_between_and_after(const RecordingDatabase& database, const std::vector<Stretch>& stretches) {
  bool has_deleted = false;
  int64_t reached = round_up_to_minute(stretches.front().until);
  for (const Stretch& stretch : stretches) {
    const int64_t next = first_minute_to_keep(database, stretch.since);
    if (next > reached) has_deleted |= delete_rows(database, {reached, next});
    reached = std::max(reached, round_up_to_minute(stretch.until));
  }
  has_deleted |= delete_rows(database, {reached, kForEver});
  if (!has_deleted) return;
  database.execute("DELETE FROM kinds WHERE id NOT IN (SELECT kind FROM minutes)");
  delete_unused_texts(database);
}

void keep_last(const RecordingDatabase& database, int64_t seconds) {
  const KeptTime kept = find_kept_time(database, seconds);
  if (kept.stretches.empty()) return;
  delete_before(database, kept.stretches.front().since);
  const bool clock_was_set_back =
      database
          .select_int(
              "SELECT 1 FROM runs earlier JOIN runs later ON later.id = earlier.id + 1 "
              "WHERE later.since < earlier.until")
          .has_value();
  if (kept.has_reached_limit && clock_was_set_back) delete_between_and_after(database, kept.stretches);
}

// A recording of format 1 does not say what its limits were, so nothing is deleted for its age.
void fill_in_limits(const RecordingDatabase& database, const RecordingLimits& given) {
  if (database.select_int("SELECT max_bytes FROM settings")) return;
  if (!database.select_int("SELECT 1 FROM timeline")) {
    database.query("UPDATE settings SET keep_seconds = ?, max_bytes = ?")
        .with_parameters(kDefaultKeepSeconds, kDefaultMaxBytes)
        .run();
    return;
  }
  const int64_t max_bytes = std::max(kDefaultMaxBytes, 2 * bytes_of(database));
  database.query("UPDATE settings SET max_bytes = ?").with_parameters(max_bytes).run();
  if (!given.keep_seconds)
    print_warning(fmt::format(
        "{} does not say how long it was to be kept, so only its size of {} MB limits it; --keep sets an age",
        database.path(), given.max_bytes.value_or(max_bytes) >> 20));
}

int64_t stored_keep_seconds(const RecordingDatabase& database) {
  return std::clamp<int64_t>(database.select_int("SELECT keep_seconds FROM settings").value_or(kForEver), 1,
                             kForEver);
}

}  // namespace

void store_limits(const RecordingDatabase& database, const RecordingLimits& given, int64_t newest_at) {
  fill_in_limits(database, given);
  if (given.keep_seconds && *given.keep_seconds < stored_keep_seconds(database))
    delete_before(database, newest_at - *given.keep_seconds);
  database
      .query(
          "UPDATE settings SET keep_seconds = coalesce(?, keep_seconds), max_bytes = coalesce(?, max_bytes)")
      .with_parameters(given.keep_seconds, given.max_bytes)
      .run();
}

bool is_too_large(const RecordingDatabase& database) {
  return bytes_of(database) > database.select_int("SELECT max_bytes FROM settings").value_or(INT64_MAX);
}

void prune(const RecordingDatabase& database) {
  int64_t seconds = stored_keep_seconds(database);
  keep_last(database, seconds);
  while (seconds > 1 && is_too_large(database)) {
    seconds -= std::max<int64_t>(seconds / 32, 1);
    keep_last(database, seconds);
  }
}

}  // namespace fastpaths
