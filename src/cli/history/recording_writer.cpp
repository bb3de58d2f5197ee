// Copies the activity history from the board (the extension's shared memory segment) or a saved file to the
// tables of a recording, the SQLite file of --record. The timeline has a row of totals for each second, or
// for several seconds if they were downsampled. Samples divide a row's time among sample groups, which are
// combinations of statement, client and wait event. An episode is a statement, wait or idle transaction that
// lasted at least a second, or that blocked others. It is open until it ends.
//
// A run is a period of sampling without a restart or a step of the clock. The table `runs` stores how far
// each run has been recorded. So a restarted recorder knows which rows it already has, even if the clock has
// been set back.
#include "cli/history/recording_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <set>

#include "cli/history/series_writer.h"
#include "cli/source/recording.h"
#include "cli/text/output.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

// The recorder also reads the ring of recent blocks, which has episodes that the other blocks have dropped.
constexpr uint32_t kAllEpisodeBlocks = kEpisodeBlocks | block_type_mask({kRecentEpisodeBlock});

// Creates the file if it does not exist, with permissions for its owner only. An existing empty file gets the
// same permissions. Returns `path`, so that this can run in a member initializer before SQLite opens the
// file.
const std::string& ensure_private_file(const std::string& path) {
  namespace fs = std::filesystem;
  if (!platform::create_private_file(real_path(path).c_str()) && errno != EEXIST)
    throw Failure("cannot record to {}: {}", path, strerror(errno));
  std::error_code error;
  if (fs::file_size(fs::u8path(path), error) == 0)
    fs::permissions(fs::u8path(path), fs::perms::owner_read | fs::perms::owner_write, error);
  if (error) throw Failure("cannot record to {}: {}", path, error.message());
  return path;
}

// ---- Converting values for the file ----

std::optional<int64_t> null_if_zero(uint64_t value) {
  if (value == 0) return std::nullopt;
  return static_cast<int64_t>(value);
}

int64_t to_unix_micros(Timestamp time) { return time - kUnixEpoch; }

// The start and the end of a timeline row, as Unix times in seconds.
int64_t unix_start(const TimelineRow& row) { return row.start_second + kUnixSecondsAtTimestampZero; }
int64_t unix_end(const TimelineRow& row) { return unix_start(row) + row.duration_seconds; }

// The value of the column episodes.scale: the smallest N for which the episode lasted at most 2^N seconds.
int64_t episode_scale(Timestamp began, Timestamp ended) {
  if (ended == 0) return kUnfinishedEpisodeScale;
  int scale = 0;
  while (scale < kUnfinishedEpisodeScale && ended - began > (kMicrosPerSecond << scale)) ++scale;
  return scale;
}

// Returns a JSON array of pids. If the blockers are unknown, it returns "", which is stored as NULL.
std::string blockers_as_json(const DecodedEpisode& episode) {
  const std::optional<std::vector<int32_t>> pids = episode.blocker_pids();
  return pids ? fmt::format("[{}]", fmt::join(*pids, ",")) : "";
}

// ---- Steps that need only the database or the history ----

// The end of the run that was recorded last, or zero if nothing has been recorded.
Timestamp end_of_last_run(const RecordingDatabase& database) {
  const std::optional<int64_t> until = database.select_int("SELECT until FROM runs ORDER BY id DESC");
  return until ? *until * kMicrosPerSecond + kUnixEpoch : 0;
}

// Whether `row` is the first second after a server start, and is also the latest second in the file. That
// happens without any step of the clock, if the server restarts within a second and without its saved
// history.
bool is_restart_in_same_second(const RecordingDatabase& database, const TimelineRow& row) {
  return row.values[kTimelineServerStarts] != 0 && row.duration_seconds == 1 &&
         database.select_int("SELECT max(at) FROM timeline") == unix_start(row);
}

// Stores the row's totals under the key `row_key`, or adds them to the totals that the file has there.
void store_totals(const RecordingDatabase& database, int64_t row_key, const TimelineRow& row) {
  const auto& values = row.values;
  const auto null_if_uncounted = [&](TimelineValue index) -> std::optional<int64_t> {
    if (values[kTimelineUncountedSeconds] != 0) return std::nullopt;
    return values[index];
  };
  RecordingDatabase::Query upsert = database.query(
      "INSERT INTO timeline VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) "
      "ON CONFLICT (at) DO UPDATE SET running_ms = running_ms + ?3, waiting_ms = waiting_ms + ?4, "
      "  idle_in_transaction_ms = idle_in_transaction_ms + ?5, idle_ms = idle_ms + ?6, "
      "  transactions = transactions + ?7, requests = requests + ?8, overflows = overflows + ?9, "
      "  connects = connects + ?10, exits = exits + ?11, starts = starts + ?12");
  upsert.with_parameters(row_key, row.duration_seconds, values[kNoWaitEventMs], values[kWaitEventMs],
                         values[kIdleInTransactionMs], values[kIdleMs],
                         null_if_uncounted(kTimelineTransactions), null_if_uncounted(kTimelineRequests),
                         null_if_uncounted(kTimelineOverflows), values[kTimelineConnects],
                         values[kTimelineExits], values[kTimelineServerStarts]);
  upsert.run();
}

// Whether the board had no room for some of the open episodes.
bool has_dropped_open_episodes(const HistorySnapshot& history) {
  return std::any_of(history.begin(), history.end(), [](const Block& block) {
    return block.header.type == kOpenEpisodeBlock && block.header.dropped_episodes != 0;
  });
}

// An episode is identified by its start and its pid.
using EpisodeKey = std::pair<Timestamp, int64_t>;

// Ends each episode that is open in the file but is not in `open_on_server`. The server has lost such an
// episode, so its real end is unknown. We end it at `last_seen_at`, but no sooner than a second after it
// began.
void end_lost_episodes(const RecordingDatabase& database, const std::set<EpisodeKey>& open_on_server,
                       Timestamp last_seen_at) {
  std::vector<EpisodeKey> lost_episodes;
  RecordingDatabase::Query open_in_file =
      database.query("SELECT began_us, pid FROM episodes WHERE scale = ?");
  open_in_file.with_parameters(kUnfinishedEpisodeScale);
  while (open_in_file.next_row()) {
    const Timestamp began = open_in_file.read_int_column() + kUnixEpoch;
    const int64_t pid = open_in_file.read_int_column();
    if (open_on_server.count({began, pid}) == 0) lost_episodes.emplace_back(began, pid);
  }

  RecordingDatabase::Query set_end =
      database.query("UPDATE episodes SET ended_us = ?, scale = ? WHERE began_us = ? AND pid = ?");
  for (const auto& [began, pid] : lost_episodes) {
    const Timestamp ended = std::max(last_seen_at, began + kLongWaitTime);
    set_end.with_parameters(to_unix_micros(ended), episode_scale(began, ended), to_unix_micros(began), pid);
    set_end.run();
  }
}

}  // namespace

// ---- The file as a whole ----

RecordingWriter::RecordingWriter(const std::string& path, const RecordingLimits& limits, bool with_query_text)
    : lock_(path),
      database_(ensure_private_file(path), RecordingDatabase::kRecord),
      limits_(limits),
      with_query_text_(with_query_text) {
  add_file_to_check(lock_.path());
  add_file_to_check(real_path(path));
}

// Makes check_files_not_replaced() fail if this file is later removed or replaced. Does nothing if there is
// no such file.
void RecordingWriter::add_file_to_check(const std::string& path) {
  if (const auto file = platform::stat_file(path.c_str())) files_.emplace(path, *file);
}

void RecordingWriter::check_files_not_replaced() const {
  for (const auto& [path, original_file] : files_) {
    const std::optional<platform::FileInfo> current_file = platform::stat_file(path.c_str());
    if (!current_file || !current_file->is_same_file(original_file))
      throw Failure("{} was removed or replaced while the recorder was using it", path);
  }
}

void RecordingWriter::begin_source(const ServerInfo& server) {
  progress_ = {};
  RecordingDatabase::Query recorded = database_.query("SELECT system_identifier, data_directory FROM server");
  if (!recorded.next_row()) return;

  // The system identifier alone is not enough, because a standby has the same one as its primary.
  const uint64_t system_identifier = recorded.read_int_column();
  const std::string data_directory = recorded.read_text_column();
  if (system_identifier != server.system_identifier ||
      !is_same_directory(data_directory, server.data_directory))
    throw Failure("{} is the recording of another server, not of the one in {}", database_.path(),
                  server.data_directory);
}

// Migrates the file to the current format, and stores the server's identity and the settings. This runs in
// the transaction of the first copy, so a file is migrated completely or not at all. `last_row_end` is the
// end of the source's timeline, or zero if that is empty.
void RecordingWriter::prepare_file(const ServerInfo& server, Timestamp last_row_end) {
  if (database_.format_version() == 1)
    print_warning(
        fmt::format("{0} contains statements as they were sent, perhaps with passwords; "
                    "run pg_fastps --normalize {0} to remove their constants",
                    database_.path()));
  database_.migrate();
  database_.query("INSERT INTO server SELECT ?, ?, ?, ? WHERE NOT EXISTS (SELECT * FROM server)")
      .with_parameters(server.system_identifier, server.data_directory, server.cluster_name, server.port)
      .run();

  const Timestamp last_sampled_at = last_row_end != 0 ? last_row_end : end_of_last_run(database_);
  store_limits(database_, limits_, last_sampled_at / kMicrosPerSecond + kUnixSecondsAtTimestampZero);
  if (!with_query_text_) database_.execute("UPDATE settings SET lacks_query_text = 1");
  for (const char* suffix : {"-wal", "-shm"}) add_file_to_check(real_path(database_.path()) + suffix);
}

void RecordingWriter::copy_from(const BlockHistorySource& source) {
  const HistoryRequest changed_blocks{kAllTime, kLastingBlocks | kAllEpisodeBlocks,
                                      progress_.total_sampled_micros};
  const std::unique_ptr<HistoryCopy> copy = source.copy_history(changed_blocks);
  const HistorySnapshot& history = copy->snapshot();

  if (!is_prepared_) database_.enable_wal();  // SQLite does not allow this inside a transaction
  database_.execute("BEGIN IMMEDIATE");
  if (!is_prepared_) prepare_file(source.server(), history.extent().last_row_end);
  database_.query("UPDATE settings SET keeps_constants = ?1 WHERE keeps_constants <> ?1")
      .with_parameters(copy->keeps_constants ? 1 : 0)
      .run();

  const Timestamp previous_timeline_end = end_of_last_run(database_);
  SampleGroupTable group_table(history);
  copy_series_and_queues(history, with_query_text_ ? &group_table : nullptr, database_);
  const Timestamp new_rows_since = copy_timeline(history, group_table);
  copy_episodes(history, previous_timeline_end);
  mark_missing_finished_episodes(history, new_rows_since);
  mark_missing_open_episodes(history, new_rows_since);

  // Pruning deletes whole minutes, so once a minute is normally enough. The first copy from a source is
  // pruned too, because it can bring back episodes that had already been deleted.
  const int64_t minute = history.extent().last_row_end / kMicrosPerSecond / 60;
  const bool is_first_copy = progress_.total_sampled_micros == 0;
  if (is_first_copy || minute != minute_of_last_copy_ || is_too_large(database_)) prune(database_);
  database_.execute("COMMIT");

  minute_of_last_copy_ = minute;
  progress_.total_sampled_micros = history.extent().total_sampled_micros;
  is_prepared_ = true;
}

// ---- The timeline and its samples ----

// Returns the id of the sample group in the table `kinds`. It also stores the group's statement text.
int64_t RecordingWriter::find_or_add_group(const DecodedSampleGroup& group) const {
  const TextKey& key = group.key;
  if (with_query_text_ && !group.query.empty()) {
    RecordingDatabase::Query upsert_text = database_.query(kUpsertQuerySql);
    upsert_text.with_parameters(key.userid, key.datid, key.query_id_or_hash, group.query).run();
  }

  // Runs a statement whose ten parameters are the group's values. Returns its result, if it has one.
  const auto run_with_group_columns = [&](const char* sql) {
    return database_.select_int(
        sql, key.userid, key.datid, key.query_id_or_hash, null_if_zero(group.query_id), group.datname,
        group.usename, group.application_name, group.backend_type, group.wait_event_type, group.wait_event);
  };
  const std::optional<int64_t> existing_id = run_with_group_columns(
      "SELECT id FROM kinds "
      "WHERE (userid, datid, query_key, query_id, datname, usename, application_name, backend_type, "
      "  wait_event_type, wait_event) IS (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  if (existing_id) return *existing_id;
  // SQLite assigns the id. The last column, last_at, is set by add_timeline_row().
  run_with_group_columns("INSERT INTO kinds VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)");
  return database_.select_int("SELECT last_insert_rowid()").value_or(0);
}

// Removes from a downsampled row, and from its samples, the part that the file already has. For example, the
// recorder stopped after second 3, and the server has since merged seconds 0 to 7 into one row. The row is
// then reduced to seconds 4 to 7. `recorded_until` is the Unix time of the first second to keep. Returns
// false if the file's rows do not cover exactly the seconds to remove, because their totals cannot then be
// subtracted.
bool RecordingWriter::subtract_recorded_part(TimelineRow& row, MsByGroupId& samples,
                                             int64_t recorded_until) const {
  const int64_t row_start = unix_start(row);
  const int64_t recorded_seconds = recorded_until - row_start;

  // The columns after the first are in the order of enum TimelineValue.
  RecordingDatabase::Query recorded_totals = database_.query(
      "SELECT sum(seconds), sum(running_ms), sum(waiting_ms), sum(idle_in_transaction_ms), sum(idle_ms), "
      "  sum(transactions), sum(requests), sum(overflows), sum(connects), sum(exits), sum(starts) "
      "FROM timeline WHERE at >= ? AND at < ?");
  recorded_totals.with_parameters(row_start, recorded_until);
  if (!recorded_totals.next_row() || recorded_totals.read_int_column() != recorded_seconds) return false;
  row.start_second += recorded_seconds;
  row.duration_seconds -= recorded_seconds;
  constexpr size_t kStoredValueCount = kTimelineServerStarts + 1;
  for (size_t i = 0; i < kStoredValueCount; ++i)
    row.values[i] -= std::min<uint64_t>(row.values[i], recorded_totals.read_int_column());

  // Downsampling combines the smallest sample groups into one. If the file has more time for a group than the
  // row does, the row has that time in its combined group, so the excess is subtracted there.
  int64_t excess_ms = 0;
  RecordingDatabase::Query recorded_samples =
      database_.query("SELECT kind, sum(backend_ms) FROM samples WHERE at >= ? AND at < ? GROUP BY kind");
  recorded_samples.with_parameters(row_start, recorded_until);
  while (recorded_samples.next_row()) {
    const int64_t group_id = recorded_samples.read_int_column();
    const int64_t recorded_ms = recorded_samples.read_int_column();
    const int64_t subtracted_ms = std::min(samples[group_id], recorded_ms);
    samples[group_id] -= subtracted_ms;
    excess_ms += recorded_ms - subtracted_ms;
  }
  if (excess_ms != 0) {
    const DecodedSampleGroup combined_group{};
    samples[find_or_add_group(combined_group)] -= excess_ms;
  }
  return true;
}

// The file has at most one row for any second. If `row` overlaps a row of the file, its totals and samples
// are added to that row. This usually means that the clock was set back, which the table `repeats` records.
void RecordingWriter::add_timeline_row(const TimelineRow& row, const MsByGroupId& samples) const {
  const std::optional<int64_t> existing_key = find_row_overlapping(database_, unix_start(row), unix_end(row));
  const int64_t row_key = existing_key.value_or(unix_start(row));
  if (existing_key && !is_restart_in_same_second(database_, row)) {
    RecordingDatabase::Query add_repeat = database_.query(
        "INSERT INTO repeats VALUES (?1, ?2) ON CONFLICT (at) DO UPDATE SET seconds = seconds + ?2");
    add_repeat.with_parameters(row_key, row.duration_seconds).run();
  }
  store_totals(database_, row_key, row);

  RecordingDatabase::Query add_sample = database_.query(
      "INSERT INTO samples VALUES (?1, ?2, ?3) "
      "ON CONFLICT (at, kind) DO UPDATE SET backend_ms = backend_ms + ?3");
  RecordingDatabase::Query add_to_minute = database_.query(
      "INSERT INTO minutes VALUES (?1, ?2, ?3) "
      "ON CONFLICT (at, kind) DO UPDATE SET backend_ms = backend_ms + ?3");
  RecordingDatabase::Query update_last_use =
      database_.query("UPDATE kinds SET last_at = ?1 WHERE id = ?2 AND last_at < ?1");
  for (const auto& [group_id, ms] : samples) {
    if (ms <= 0) continue;  // subtract_recorded_part() has left nothing for this group
    add_sample.with_parameters(row_key, group_id, ms).run();
    add_to_minute.with_parameters(start_of_minute(row_key), group_id, ms).run();
    update_last_use.with_parameters(row_key, group_id).run();
  }
}

// Copies the rows that the file lacks, with their samples. Returns the start of the earliest new row, or the
// end of the timeline if there is no new row.
Timestamp RecordingWriter::copy_timeline(const HistorySnapshot& history,
                                         SampleGroupTable& group_table) const {
  RecordingDatabase::Query select_run_end = database_.query("SELECT until FROM runs WHERE began_us = ?");
  RecordingDatabase::Query extend_run = database_.query(
      "INSERT INTO runs VALUES (NULL, ?1, ?2, ?3) ON CONFLICT (began_us) DO UPDATE SET until = ?3");
  std::map<uint32_t, int64_t> group_id_by_index;  // maps an index of group_table to an id in `kinds`
  Timestamp new_rows_since = history.extent().last_row_end;

  // The snapshot passes a row first and its samples afterwards. So a row stays pending until the next row
  // arrives.
  std::optional<TimelineRow> pending_row;
  MsByGroupId pending_samples;
  int64_t recorded_until = 0;  // how far the file has the run of the pending row, as a Unix time in seconds

  const auto write_pending_row = [&] {
    if (!pending_row) return;
    TimelineRow& row = *pending_row;
    extend_run.with_parameters(to_unix_micros(row.run_started_at), unix_start(row), unix_end(row)).run();
    const bool is_entirely_new = unix_start(row) >= recorded_until;
    if (is_entirely_new || subtract_recorded_part(row, pending_samples, recorded_until))
      add_timeline_row(row, pending_samples);
    new_rows_since = std::min(new_rows_since, row.start());
    pending_row.reset();
    pending_samples.clear();
  };

  // Returns whether the row's samples are needed.
  const auto on_row = [&](const TimelineRow& row) {
    write_pending_row();
    const bool is_run_in_file = select_run_end.with_parameters(to_unix_micros(row.run_started_at)).next_row();
    recorded_until = is_run_in_file ? select_run_end.read_int_column() : 0;
    const bool has_new_seconds = unix_end(row) > recorded_until;
    if (has_new_seconds) pending_row = row;
    return has_new_seconds;
  };

  const auto on_sample = [&](const TimelineRow& /*row*/, std::string_view encoded_group, uint64_t ms) {
    const uint32_t index = group_table.index_of(encoded_group);
    if (group_id_by_index.count(index) == 0)
      group_id_by_index[index] = find_or_add_group(group_table.groups()[index]);
    pending_samples[group_id_by_index[index]] += static_cast<int64_t>(ms);
  };

  history.for_each_timeline_row(on_row, on_sample);
  write_pending_row();
  return new_rows_since;
}

// ---- Episodes ----

// Inserts the episodes that the file lacks, and updates those that have changed. `previous_timeline_end` is
// where the file's timeline ended before the current copy.
void RecordingWriter::copy_episodes(const HistorySnapshot& history, Timestamp previous_timeline_end) const {
  // An update keeps any statement text that the file already has for the episode.
  RecordingDatabase::Query upsert = database_.query(
      "INSERT INTO episodes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16) "
      "ON CONFLICT (began_us, pid) DO UPDATE "
      "SET ended_us = ?3, scale = ?4, blocks = ?5, activity = ?10, query_id = ?11, "
      "  query = coalesce(query, ?12), wait_event_type = ?13, wait_event = ?14, waits_for = ?15, "
      "  held_up_by = ?16 "
      "WHERE (ended_us, blocks, wait_event, waits_for, held_up_by) IS NOT (?3, ?5, ?14, ?15, ?16)");
  RecordingDatabase::Query insert_hash =
      database_.query("INSERT OR IGNORE INTO episode_hashes VALUES (?, ?, ?)");
  std::set<EpisodeKey> open_episodes;

  const auto copy_episode = [&](const Episode& stored_episode) {
    TextPool texts;
    DecodedEpisode episode = decode_episode(stored_episode, texts);
    if (!with_query_text_) remove_query_text(episode);
    const bool is_open = episode.ended == 0;
    const int64_t began_us = to_unix_micros(episode.began);
    std::optional<int64_t> ended_us;
    if (!is_open) ended_us = to_unix_micros(episode.ended);

    upsert.with_parameters(began_us, episode.pid, ended_us, episode_scale(episode.began, episode.ended),
                           episode.max_blocked_count, episode.datname, episode.usename,
                           episode.application_name, episode.backend_type, episode.activity,
                           null_if_zero(episode.query_id), episode.query, episode.wait_event_type,
                           episode.wait_event, episode.waits_for, blockers_as_json(episode));
    upsert.run();
    if (episode.query_id == 0 && episode.text_hash != 0)
      insert_hash.with_parameters(began_us, episode.pid, episode.text_hash).run();
    if (is_open) open_episodes.emplace(episode.began, episode.pid);
  };
  history.for_each_episode(copy_episode, kAllEpisodeBlocks);

  // If the board had no room for all open episodes, an episode that it does not list may still be open.
  if (!has_dropped_open_episodes(history)) end_lost_episodes(database_, open_episodes, previous_timeline_end);
}

// Records in the table `thinned` the periods from which finished episodes are missing. `new_rows_since` is
// the start of the earliest timeline row that the current copy has added.
//
// The history is stored in numbered blocks. When its episode blocks are full, the server drops episodes from
// them, but it also keeps all the latest episodes in a ring of "recent" blocks. So the file lacks episodes
// only if a recent block was overwritten before the recorder had copied it.
void RecordingWriter::mark_missing_finished_episodes(const HistorySnapshot& history,
                                                     Timestamp new_rows_since) {
  const std::optional<uint64_t> last_copied_block = progress_.last_recent_block;
  progress_.last_recent_block = history.extent().last_recent_block;
  if (last_copied_block) {
    // The block that was copied last may have grown since, so it must still be in the ring. The number zero
    // means that the ring was empty, and then block 1 is needed.
    const uint64_t first_needed_block = std::max<uint64_t>(*last_copied_block, 1);
    if (history.extent().first_recent_block <= first_needed_block) return;
  }

  RecordingDatabase::Query insert_unless_covered = database_.query(
      "INSERT INTO thinned SELECT ?1, ?2 "
      "WHERE NOT EXISTS (SELECT * FROM thinned WHERE since_us <= ?1 AND until_us >= ?2)");
  for (const Block& block : history) {
    const BlockHeader& header = block.header;
    const bool has_dropped_episodes = header.type == kEpisodeBlock && header.dropped_episodes != 0;
    if (!has_dropped_episodes || header.end < new_rows_since) continue;
    const Timestamp since = std::max(header.start, new_rows_since - kLongWaitTime);
    insert_unless_covered.with_parameters(to_unix_micros(since), to_unix_micros(header.end)).run();
  }
}

// Keeps a row in the table `thinned` for as long as the board has no room for all open episodes. Those
// episodes are recorded when they end, so the row is deleted afterwards.
void RecordingWriter::mark_missing_open_episodes(const HistorySnapshot& history, Timestamp new_rows_since) {
  std::optional<int64_t>& rowid = progress_.missing_period_rowid;
  if (!has_dropped_open_episodes(history)) {
    if (rowid) database_.query("DELETE FROM thinned WHERE rowid = ?").with_parameters(*rowid).run();
    rowid.reset();
    return;
  }

  const int64_t until_us = to_unix_micros(history.extent().last_row_end);
  if (rowid) {
    database_.query("UPDATE thinned SET until_us = max(until_us, ?) WHERE rowid = ?")
        .with_parameters(until_us, *rowid)
        .run();
    return;
  }

  // The period starts two seconds before the new rows, because the server lists an episode only after it has
  // lasted a second.
  const Timestamp since = std::max(history.extent().window.since, new_rows_since - 2 * kLongWaitTime);
  database_.query("INSERT INTO thinned VALUES (?, ?)").with_parameters(to_unix_micros(since), until_us).run();
  rowid = database_.select_int("SELECT last_insert_rowid()");
}

}  // namespace fastpaths
