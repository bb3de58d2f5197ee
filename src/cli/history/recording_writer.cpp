// Implements recording_writer.h. The table `runs` says how far each run has been recorded, so the file itself
// tells a new recorder where to go on, whatever the clock has done.
#include "cli/history/recording_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <set>

#include "cli/source/recording.h"
#include "cli/text/output.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

constexpr uint32_t kAllEpisodeBlocks = kEpisodeBlocks | block_types({kRecentEpisodeBlock});

// An empty file that somebody else has made becomes private before anything is written to it.
const std::string& created_private(const std::string& path) {
  namespace fs = std::filesystem;
  if (!platform::create_private_file(real_path(path).c_str()) && errno != EEXIST)
    throw Failure("cannot record to {}: {}", path, strerror(errno));
  std::error_code error;
  if (fs::file_size(fs::u8path(path), error) == 0)
    fs::permissions(fs::u8path(path), fs::perms::owner_read | fs::perms::owner_write, error);
  if (error) throw Failure("cannot record to {}: {}", path, error.message());
  return path;
}

std::optional<int64_t> or_null(uint64_t value) {
  return value != 0 ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
}

int64_t to_at(int64_t second) { return second + kUnixSecondsAtTimestampZero; }
int64_t to_unix_micros(Timestamp time) { return time - kUnixEpoch; }

int64_t scale_of(Timestamp began, Timestamp ended) {
  int scale = 0;
  while (scale < kUnfinishedEpisodeScale && (ended == 0 || ended - began > kMicrosPerSecond << scale))
    ++scale;
  return scale;
}

// Where the last recorded run ends. Zero if nothing has been recorded.
Timestamp end_of_last_run(const RecordingDatabase& database) {
  const auto until = database.select_int("SELECT until FROM runs ORDER BY id DESC");
  return until ? *until * kMicrosPerSecond + kUnixEpoch : 0;
}

bool lacks_open_episodes(const HistorySnapshot& history) {
  return std::any_of(history.begin(), history.end(), [](const Block& block) {
    return block.head.type == kOpenEpisodeBlock && block.head.dropped != 0;
  });
}

}  // namespace

// ---- The file ----

RecordingWriter::RecordingWriter(const std::string& path, const RecordingLimits& limits, bool with_query_text)
    : lock_(path),
      database_(created_private(path), RecordingDatabase::kRecord),
      limits_(limits),
      with_query_text_(with_query_text) {
  remember_file(lock_.path());
  remember_file(real_path(path));
}

void RecordingWriter::remember_file(const std::string& path) {
  if (const auto file = platform::stat_file(path.c_str())) files_.emplace(path, *file);
}

void RecordingWriter::check_files() const {
  for (const auto& [path, file] : files_) {
    const auto found = platform::stat_file(path.c_str());
    if (!found || !found->is(file))
      throw Failure("{} was removed or replaced while it was being recorded to", path);
  }
}

// A standby has the identifier of its primary.
void RecordingWriter::begin_source(const ServerInfo& server) {
  progress_ = {};
  RecordingDatabase::Query recorded = database_.query("SELECT system_identifier, data_directory FROM server");
  if (!recorded.next()) return;
  const bool is_same_cluster = static_cast<uint64_t>(recorded.next_int()) == server.system_identifier;
  if (!is_same_cluster || !is_same_directory(recorded.next_text(), server.data_directory))
    throw Failure("{} is the recording of another server than that in {}", database_.path(),
                  server.data_directory);
}

// This is part of the first transaction, so a file is migrated completely or not at all.
void RecordingWriter::prepare_file(const ServerInfo& server, Timestamp newest) {
  if (database_.format_version() == 1)
    print_warning(
        fmt::format("{0} holds statements as they were sent, perhaps with passwords; pg_fastps --normalize "
                    "{0} removes their constants",
                    database_.path()));
  database_.migrate();
  database_.query("INSERT INTO server SELECT ?, ?, ?, ? WHERE NOT EXISTS (SELECT * FROM server)")
      .with_parameters(server.system_identifier, server.data_directory, server.cluster_name, server.port)
      .run();
  const Timestamp now = newest != 0 ? newest : end_of_last_run(database_);
  store_limits(database_, limits_, to_at(now / kMicrosPerSecond));
  if (!with_query_text_) database_.execute("UPDATE settings SET lacks_query_text = 1");
  for (const char* suffix : {"-wal", "-shm"}) remember_file(real_path(database_.path()) + suffix);
}

void RecordingWriter::copy_from(const BlockHistorySource& source) {
  const auto copy = source.copy_history({kAllTime, kSampleBlocks | kAllEpisodeBlocks, progress_.elapsed});
  const HistorySnapshot& history = copy->snapshot();
  if (!is_prepared_) database_.enable_wal();
  database_.execute("BEGIN IMMEDIATE");
  if (!is_prepared_) prepare_file(source.server(), history.extent().newest);
  database_.query("UPDATE settings SET keeps_constants = ?1 WHERE keeps_constants <> ?1")
      .with_parameters(copy->keeps_constants ? 1 : 0)
      .run();

  const Timestamp recorded_until = end_of_last_run(database_);
  const Timestamp new_since = copy_timeline(history);
  copy_episodes(history, recorded_until);
  mark_lost_episodes(history, new_since);
  mark_missing_open_episodes(history, new_since);

  // The first copy from a source can bring back episodes that were pruned.
  const int64_t minute = history.extent().newest / kMicrosPerSecond / 60;
  if (progress_.elapsed == 0 || minute != pruned_in_minute_ || is_too_large(database_)) prune(database_);
  database_.execute("COMMIT");
  pruned_in_minute_ = minute;
  progress_.elapsed = history.extent().elapsed;
  is_prepared_ = true;
}

// ---- Frames and samples ----

// A later text replaces an earlier one, which an older version may have stored with its constants.
int64_t RecordingWriter::find_or_add_group(const DecodedSampleGroup& sample_group) const {
  const TextKey& key = sample_group.key;
  if (with_query_text_ && !sample_group.query.empty())
    database_
        .query(
            "INSERT INTO queries VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT (userid, datid, query_key) DO UPDATE SET query = ?4 WHERE query <> ?4")
        .with_parameters(key.userid, key.datid, key.query, sample_group.query)
        .run();
  const auto with_kind = [&](const char* sql) {
    return database_.select_int(sql, key.userid, key.datid, key.query, or_null(sample_group.query_id),
                                sample_group.datname, sample_group.usename, sample_group.application_name,
                                sample_group.backend_type, sample_group.wait_event_type,
                                sample_group.wait_event);
  };
  const auto known = with_kind(
      "SELECT id FROM kinds WHERE (userid, datid, query_key, query_id, datname, usename, application_name, "
      "backend_type, wait_event_type, wait_event) IS (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  if (known) return *known;
  with_kind("INSERT INTO kinds VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)");
  return database_.select_int("SELECT last_insert_rowid()").value_or(0);
}

// A folded frame can begin before `recorded_until`. This subtracts the seconds that the file has from the
// frame and its samples. False if the file does not have exactly those seconds.
bool RecordingWriter::subtract_recorded_part(TimelineRow& frame, MsByGroupId& samples,
                                             int64_t recorded_until) const {
  const int64_t first_at = to_at(frame.second);
  RecordingDatabase::Query sums = database_.query(
      "SELECT sum(seconds), sum(running_ms), sum(waiting_ms), sum(idle_in_transaction_ms), sum(idle_ms), "
      "sum(transactions), sum(requests), sum(overflows), sum(connects), sum(exits), sum(starts) "
      "FROM timeline WHERE at >= ? AND at < ?");
  const int64_t recorded_seconds = recorded_until - first_at;
  if (!sums.with_parameters(first_at, recorded_until).next() || sums.next_int() != recorded_seconds)
    return false;
  frame.second += recorded_seconds;
  frame.seconds -= recorded_seconds;
  for (size_t i = 0; i <= kTimelineServerStarts; ++i)
    frame.values[i] -= std::min<uint64_t>(frame.values[i], sums.next_int());

  // A kind that the file has by name may since have gone to the shared row.
  RecordingDatabase::Query by_kind =
      database_.query("SELECT kind, sum(backend_ms) FROM samples WHERE at >= ? AND at < ? GROUP BY 1");
  int64_t in_shared_row = 0;
  for (by_kind.with_parameters(first_at, recorded_until); by_kind.next();) {
    int64_t& ms = samples[by_kind.next_int()];
    ms -= by_kind.next_int();
    in_shared_row -= std::min<int64_t>(ms, 0);
    ms = std::max<int64_t>(ms, 0);
  }
  if (in_shared_row != 0) samples[find_or_add_group({})] -= in_shared_row;
  return true;
}

// If the file has a row for the frame's time, the frame is added to it. Then the clock has been set back, and
// `repeats` says so, unless the server has restarted within one second and without its saved history.
void RecordingWriter::add_timeline_row(const TimelineRow& frame, const MsByGroupId& samples) const {
  const std::optional<int64_t> overlapping =
      find_row_overlapping(database_, to_at(frame.second), to_at(frame.second + frame.seconds));
  const int64_t at = overlapping.value_or(to_at(frame.second));
  const bool is_quick_restart = frame.values[kTimelineServerStarts] != 0 && frame.seconds == 1 &&
                                database_.select_int("SELECT max(at) FROM timeline") == to_at(frame.second);
  if (overlapping && !is_quick_restart)
    database_
        .query("INSERT INTO repeats VALUES (?1, ?2) ON CONFLICT (at) DO UPDATE SET seconds = seconds + ?2")
        .with_parameters(at, frame.seconds)
        .run();

  const auto& values = frame.values;
  const auto counted = [&](TimelineValue which) {
    return values[kTimelineUncountedSeconds] == 0 ? std::optional<int64_t>(values[which]) : std::nullopt;
  };
  database_
      .query(
          "INSERT INTO timeline VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) "
          "ON CONFLICT (at) DO UPDATE SET running_ms = running_ms + ?3, waiting_ms = waiting_ms + ?4, "
          "idle_in_transaction_ms = idle_in_transaction_ms + ?5, idle_ms = idle_ms + ?6, "
          "transactions = transactions + ?7, requests = requests + ?8, overflows = overflows + ?9, "
          "connects = connects + ?10, exits = exits + ?11, starts = starts + ?12")
      .with_parameters(at, frame.seconds, values[kRunningMs], values[kWaitingMs], values[kInTransactionMs],
                       values[kIdleMs], counted(kTimelineTransactions), counted(kTimelineRequests),
                       counted(kTimelineOverflows), values[kTimelineConnects], values[kTimelineExits],
                       values[kTimelineServerStarts])
      .run();

  constexpr const char* kAdd =
      "INSERT INTO {} VALUES (?1, ?2, ?3) ON CONFLICT (at, kind) DO UPDATE SET backend_ms = backend_ms + ?3";
  RecordingDatabase::Query add_sample = database_.query(fmt::format(kAdd, "samples").c_str());
  RecordingDatabase::Query add_to_minute = database_.query(fmt::format(kAdd, "minutes").c_str());
  RecordingDatabase::Query note_use =
      database_.query("UPDATE kinds SET last_at = ?1 WHERE id = ?2 AND last_at < ?1");
  for (const auto& [sample_group, ms] : samples) {
    if (ms <= 0) continue;
    add_sample.with_parameters(at, sample_group, ms).run();
    add_to_minute.with_parameters(at / 60 * 60, sample_group, ms).run();
    note_use.with_parameters(at, sample_group).run();
  }
}

// Returns the earliest time that was new to the file.
Timestamp RecordingWriter::copy_timeline(const HistorySnapshot& history) const {
  Timestamp new_since = history.extent().newest;
  SampleGroupTable table(history);
  std::map<uint32_t, int64_t> ids;  // in the file, by the numbers of `table`
  RecordingDatabase::Query find_run = database_.query("SELECT until FROM runs WHERE began_us = ?");
  RecordingDatabase::Query extend_run = database_.query(
      "INSERT INTO runs VALUES (NULL, ?1, ?2, ?3) ON CONFLICT (began_us) DO UPDATE SET until = ?3");

  // A frame is written once all its samples have been read.
  std::optional<TimelineRow> pending;
  int64_t recorded_until = 0;  // of its run
  MsByGroupId samples;
  const auto write_pending = [&] {
    if (!pending) return;
    TimelineRow& frame = *pending;
    extend_run
        .with_parameters(to_unix_micros(frame.run), to_at(frame.second), to_at(frame.second + frame.seconds))
        .run();
    const bool is_all_new = to_at(frame.second) >= recorded_until;
    if (is_all_new || subtract_recorded_part(frame, samples, recorded_until))
      add_timeline_row(frame, samples);
    new_since = std::min(new_since, frame.at());
    pending.reset();
    samples.clear();
  };
  const auto on_row = [&](const TimelineRow& frame) {
    write_pending();
    recorded_until = find_run.with_parameters(to_unix_micros(frame.run)).next() ? find_run.next_int() : 0;
    if (to_at(frame.second + frame.seconds) > recorded_until) pending = frame;
    return pending.has_value();
  };
  const auto on_sample = [&](const TimelineRow& /*frame*/, std::string_view work, uint64_t ms) {
    const uint32_t number = table.index_of(work);
    const auto [id, is_new] = ids.try_emplace(number, 0);
    if (is_new) id->second = find_or_add_group(table.groups()[number]);
    samples[id->second] += static_cast<int64_t>(ms);
  };
  history.for_each_timeline_row(on_row, on_sample);
  write_pending();
  return new_since;
}

// ---- Episodes ----

void RecordingWriter::copy_episodes(const HistorySnapshot& history, Timestamp recorded_until) const {
  RecordingDatabase::Query add = database_.query(
      "INSERT INTO episodes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16) "
      "ON CONFLICT (began_us, pid) DO UPDATE "
      "SET (ended_us, scale, blocks, activity, query_id, query, wait_event_type, wait_event, waits_for, "
      "held_up_by) "
      "  = (?3, ?4, ?5, ?10, ?11, coalesce(query, ?12), ?13, ?14, ?15, ?16) "
      "WHERE (ended_us, blocks, wait_event, waits_for, held_up_by) IS NOT (?3, ?5, ?14, ?15, ?16)");
  RecordingDatabase::Query add_hash =
      database_.query("INSERT OR IGNORE INTO episode_hashes VALUES (?, ?, ?)");
  std::set<std::pair<Timestamp, int64_t>> open;
  const auto copy = [&](const Episode& episode) {
    TextPool texts;
    DecodedEpisode e = decode_episode(episode, texts);
    if (!with_query_text_) remove_query_text(e);
    const std::optional<int64_t> ended = e.ended != 0 ? or_null(to_unix_micros(e.ended)) : std::nullopt;
    const std::optional<std::vector<int32_t>> pids = e.blocker_pids();
    const std::string holders = pids ? fmt::format("[{}]", fmt::join(*pids, ",")) : "";
    add.with_parameters(to_unix_micros(e.began), e.pid, ended, scale_of(e.began, e.ended), e.blocks,
                        e.datname, e.usename, e.application_name, e.backend_type, e.activity,
                        or_null(e.query_id), e.query, e.wait_event_type, e.wait_event, e.waits_for, holders)
        .run();
    if (e.query_id == 0 && e.text_hash != 0)
      add_hash.with_parameters(to_unix_micros(e.began), e.pid, e.text_hash).run();
    if (e.ended == 0) open.emplace(e.began, e.pid);
  };
  history.for_each_episode(copy, kAllEpisodeBlocks);
  if (lacks_open_episodes(history)) return;

  // Any other episode that is open in the file is one that the server has lost. It ends where it was last
  // seen.
  std::vector<std::pair<Timestamp, int64_t>> lost;
  RecordingDatabase::Query row = database_.query("SELECT began_us, pid FROM episodes WHERE scale = ?");
  for (row.with_parameters(kUnfinishedEpisodeScale); row.next();) {
    const std::pair<Timestamp, int64_t> key{row.next_int() + kUnixEpoch, row.next_int()};
    if (open.count(key) == 0) lost.push_back(key);
  }
  RecordingDatabase::Query close =
      database_.query("UPDATE episodes SET ended_us = ?, scale = ? WHERE began_us = ? AND pid = ?");
  for (const auto& [began, pid] : lost) {
    const Timestamp ended = std::max(recorded_until, began + kLongWaitTime);
    close.with_parameters(to_unix_micros(ended), scale_of(began, ended), to_unix_micros(began), pid).run();
  }
}

// Thinning on the board costs the recording nothing, as long as it has seen every block of recent episodes.
void RecordingWriter::mark_lost_episodes(const HistorySnapshot& history, Timestamp new_since) {
  const std::optional<uint64_t> seen = progress_.recent_block;
  // The block that was seen last may have been added to since, so it must still be there.
  const bool has_seen_all = seen && history.extent().first_recent_block <= std::max<uint64_t>(*seen, 1);
  progress_.recent_block = history.extent().last_recent_block;
  if (has_seen_all) return;

  RecordingDatabase::Query mark = database_.query(
      "INSERT INTO thinned SELECT ?1, ?2 WHERE NOT EXISTS (SELECT * FROM thinned WHERE since_us <= ?1 AND "
      "until_us >= ?2)");
  for (const Block& block : history) {
    const BlockHead& head = block.head;
    if (head.type != kEpisodeBlock || head.dropped == 0 || head.end < new_since) continue;
    mark.with_parameters(to_unix_micros(std::max(head.first, new_since - kLongWaitTime)),
                         to_unix_micros(head.end))
        .run();
  }
}

// Open episodes that have no room on the board are recorded when they end, and the mark then goes again.
void RecordingWriter::mark_missing_open_episodes(const HistorySnapshot& history, Timestamp new_since) {
  std::optional<int64_t>& row = progress_.thinned_row;
  if (!lacks_open_episodes(history)) {
    if (row) database_.query("DELETE FROM thinned WHERE rowid = ?").with_parameters(*row).run();
    row.reset();
    return;
  }
  const int64_t until = to_unix_micros(history.extent().newest);
  if (row) {
    database_.query("UPDATE thinned SET until_us = max(until_us, ?) WHERE rowid = ?")
        .with_parameters(until, *row)
        .run();
    return;
  }
  // An episode is open only once it has lasted a second.
  const Timestamp since = std::max(history.extent().window.since, new_since - 2 * kLongWaitTime);
  database_.query("INSERT INTO thinned VALUES (?, ?)").with_parameters(to_unix_micros(since), until).run();
  row = database_.select_int("SELECT last_insert_rowid()");
}

}  // namespace fastpaths
