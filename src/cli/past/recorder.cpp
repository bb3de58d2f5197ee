// See recorder.h.
#include "cli/past/recorder.h"

#include <fmt/format.h>

#include <csignal>
#include <set>
#include <thread>
#include <utility>

#include "cli/source/discovery.h"
#include "cli/source/recording.h"
#include "cli/text/failure.h"
#include "cli/text/terminal.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

// An episode's end can be found some seconds after it.
constexpr int64_t kLateEnds = 10 * kMicrosPerSecond;

volatile sig_atomic_t is_interrupted;

const std::string& locked(const std::string& path) {
  if (platform::lock_private_file(path.c_str())) return path;
  if (errno == EWOULDBLOCK) throw Failure("another pg_fastps is recording to {}", path);
  throw Failure("cannot record to {}: {}", path, strerror(errno));
}

std::optional<int64_t> or_null(uint64_t value) {
  return value != 0 ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
}

int64_t to_at(int64_t second) { return second + kUnixSecondsAtTimestampZero; }

int64_t scale_of(Timestamp began, Timestamp ended) {
  int scale = 0;
  while (scale < kOpenScale && (ended == 0 || ended - began > kMicrosPerSecond << scale)) ++scale;
  return scale;
}

// Those of a container may not be there for us.
bool is_same_directory(const std::string& a, const std::string& b) {
  if (a == b) return true;
  const auto first = platform::find_directory(a.c_str());
  const auto second = platform::find_directory(b.c_str());
  return first && second && first->is(*second);
}

}  // namespace

Recorder::Recorder(const std::string& path, const Server& server, const RecordingLimits& limits)
    : database_(locked(path), Database::kWrite), limits_(limits) {
  database_.query("INSERT INTO server SELECT ?, ?, ?, ? WHERE NOT EXISTS (SELECT * FROM server)")
      .with(server.system_identifier, server.data_directory, server.cluster_name, server.port)
      .run();
  check_server(server);
}

// A standby has the identifier of its primary.
void Recorder::check_server(const Server& server) const {
  Database::Query recorded = database_.query("SELECT data_directory FROM server WHERE system_identifier = ?");
  if (!recorded.with(server.system_identifier).next() ||
      !is_same_directory(recorded.text(), server.data_directory))
    throw Failure("{} is the recording of another server than that in {}", database_.path(),
                  server.data_directory);
}

int64_t Recorder::id_of(const WorkKind& kind, int64_t at) const {
  const TextKey& key = kind.key;
  const auto with_kind = [&](const char* sql) {
    return database_.number(sql, key.userid, key.datid, key.query, or_null(kind.query_id), kind.datname,
                            kind.usename, kind.application_name, kind.backend_type, kind.wait_event_type,
                            kind.wait_event, at);
  };
  if (limits_.with_query_text && !kind.query.empty())
    database_.query("INSERT OR IGNORE INTO queries VALUES (?, ?, ?, ?)")
        .with(key.userid, key.datid, key.query, kind.query)
        .run();
  const auto known = with_kind(
      "UPDATE kinds SET last_at = ?11 WHERE (userid, datid, query_key, query_id, datname, usename, "
      "application_name, backend_type, "
      "wait_event_type, wait_event) IS (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) RETURNING id");
  return known ? *known
               : with_kind("INSERT INTO kinds VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id")
                     .value_or(0);
}

// Takes what the file has already from a folded frame that begins before `since`. False if that is not all of
// the frame's earlier seconds.
bool Recorder::keep_the_rest(Frame& frame, Timestamp since) const {
  Database::Query sums = database_.query(
      "SELECT sum(seconds), sum(running_ms), sum(waiting_ms), sum(idle_in_transaction_ms), sum(idle_ms), "
      "sum(transactions), sum(requests), sum(overflows), sum(connects), sum(exits), sum(starts) FROM "
      "timeline "
      "WHERE at >= ?");
  const int64_t recorded = since / kMicrosPerSecond - frame.second;
  if (!sums.with(to_at(frame.second)).next() || sums.number() != recorded) return false;
  frame.second += recorded;
  frame.seconds -= recorded;
  for (size_t i = 0; i <= kFrameStarts; ++i)
    frame.values[i] -= std::min<uint64_t>(frame.values[i], sums.number());
  return true;
}

// Likewise for its samples. A kind that the file has by name may since have gone to the shared row.
void Recorder::keep_the_rest(MsByKind& samples, int64_t second, int64_t last_at) const {
  Database::Query sums =
      database_.query("SELECT kind, sum(backend_ms) FROM samples WHERE at >= ? GROUP BY 1");
  int64_t in_shared_row = 0;
  for (sums.with(to_at(second)); sums.next();) {
    int64_t& ms = samples[sums.number()];
    ms -= sums.number();
    in_shared_row -= std::min<int64_t>(ms, 0);
    ms = std::max<int64_t>(ms, 0);
  }
  if (in_shared_row != 0) samples[id_of({}, last_at)] -= in_shared_row;
}

void Recorder::copy_frames(const Source& source, Window window) const {
  std::map<int64_t, MsByKind> copied;  // by the source's second
  Database::Query add_frame =
      database_.query("INSERT INTO timeline VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  source.for_each_frame(window, [&](Frame frame) {
    const int64_t second = frame.second;
    if (frame.at() < window.since && !keep_the_rest(frame, window.since)) return;
    const auto& v = frame.values;
    const auto counted = [&](FrameValue which) {
      return v[kFrameUncounted] == 0 ? std::optional<int64_t>(v[which]) : std::nullopt;
    };
    add_frame
        .with(to_at(frame.second), frame.seconds, v[kRunningMs], v[kWaitingMs], v[kInTransactionMs],
              v[kIdleMs], counted(kFrameTransactions), counted(kFrameRequests), counted(kFrameOverflows),
              v[kFrameConnects], v[kFrameExits], v[kFrameStarts])
        .run();
    copied[second];
  });

  const int64_t last_at = to_at(window.until / kMicrosPerSecond - 1);
  const Samples samples = source.samples(window, Source::kBySecond);
  std::vector<int64_t> ids(samples.kinds.size());
  constexpr const char* kAdd =
      "INSERT INTO {} VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET backend_ms = backend_ms + "
      "excluded.backend_ms";
  Database::Query add_sample = database_.query(fmt::format(kAdd, "samples").c_str());
  Database::Query add_to_minute = database_.query(fmt::format(kAdd, "minutes").c_str());
  for (const auto& [second, kind, ms] : samples.samples) {
    const auto frame = copied.find(second);
    if (frame == copied.end()) continue;
    if (ids[kind] == 0) ids[kind] = id_of(samples.kinds[kind], last_at);
    frame->second[ids[kind]] += static_cast<int64_t>(ms);
  }
  const int64_t first = window.since / kMicrosPerSecond;
  for (auto& [second, by_kind] : copied) {
    if (second < first) keep_the_rest(by_kind, second, last_at);
    const int64_t at = to_at(std::max(second, first));
    for (const auto& [kind, ms] : by_kind) {
      if (ms <= 0) continue;
      add_sample.with(at, kind, ms).run();
      add_to_minute.with(at / 60 * 60, kind, ms).run();
    }
  }
}

void Recorder::copy_episodes(const Source& source, Window window) const {
  const Episodes episodes = source.episodes({window.since - kLateEnds, kLatestTime}, Source::kAll);
  Database::Query add = database_.query(
      "INSERT INTO episodes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16) "
      "ON CONFLICT DO UPDATE SET "
      "(ended_us, scale, blocks, wait_event_type, wait_event, waits_for, held_up_by) = (?3, ?4, ?5, ?13, "
      "?14, ?15, ?16) WHERE "
      "(ended_us, blocks, wait_event, waits_for, held_up_by) IS NOT (?3, ?5, ?14, ?15, ?16)");
  std::set<std::pair<Timestamp, int64_t>> open;
  for (const PastEpisode& e : episodes.list) {
    add.with(e.began - kUnixEpoch, e.pid, e.ended != 0 ? or_null(e.ended - kUnixEpoch) : std::nullopt,
             scale_of(e.began, e.ended), e.blocks, e.datname, e.usename, e.application_name, e.backend_type,
             e.activity, or_null(e.query_id), limits_.with_query_text ? e.query : "", e.wait_event_type,
             e.wait_event, e.waits_for, e.holders ? fmt::format("[{}]", fmt::join(*e.holders, ",")) : "")
        .run();
    if (e.ended == 0) open.emplace(e.began, e.pid);
  }

  // The server has been stopped, and has forgotten them.
  std::vector<std::pair<Timestamp, int64_t>> forgotten;
  for (Database::Query row = database_.query("SELECT began_us, pid FROM episodes WHERE scale = 40");
       row.next();)
    if (const std::pair<Timestamp, int64_t> key{row.number() + kUnixEpoch, row.number()};
        open.count(key) == 0)
      forgotten.push_back(key);
  static_assert(kOpenScale == 40);
  Database::Query close =
      database_.query("UPDATE episodes SET ended_us = ?, scale = ? WHERE began_us = ? AND pid = ?");
  for (const auto& [began, pid] : forgotten) {
    const Timestamp ended = std::max(window.since, began + kLongWait);
    close.with(ended - kUnixEpoch, scale_of(began, ended), began - kUnixEpoch, pid).run();
  }

  // A recorder that keeps up has each episode before the board can thin it.
  if (episodes.is_thinned && window.until - window.since > kLateEnds)
    database_.query("INSERT INTO thinned VALUES (?, ?)")
        .with(window.since - kUnixEpoch, window.until - kUnixEpoch)
        .run();
}

void Recorder::delete_before(int64_t at) const {
  for (const char* sql :
       {"DELETE FROM timeline WHERE at < ?1", "DELETE FROM samples WHERE at < ?1",
        "DELETE FROM minutes WHERE at < ?1",
        "DELETE FROM episodes WHERE began_us < ?1 * 1000000 AND ended_us <= ?1 * 1000000",
        "DELETE FROM thinned WHERE until_us <= ?1 * 1000000", "DELETE FROM kinds WHERE last_at < ?1"})
    database_.query(sql).with(at).run();
  database_.execute(
      "DELETE FROM queries WHERE NOT EXISTS (SELECT * FROM kinds k WHERE (k.query_key, k.userid, k.datid) = "
      "(queries.query_key, queries.userid, queries.datid));"
      "PRAGMA incremental_vacuum");
}

// By whole minutes, so that the sums of a minute stay those of its seconds. The last minute always stays.
void Recorder::prune(int64_t end) const {
  const auto first = [&] { return database_.number("SELECT min(at) FROM timeline").value_or(end); };
  const int64_t last_minute = (end - 1) / 60 * 60;
  if (const int64_t oldest = std::min((end - limits_.keep / kMicrosPerSecond) / 60 * 60, last_minute);
      first() < oldest)
    delete_before(oldest);
  const auto bytes = [&] {
    return database_.number("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        .value_or(0);
  };
  for (int64_t at = 0; bytes() > limits_.max_bytes && (at = first()) < last_minute;)
    delete_before(std::min((at + (end - at) / 32) / 60 * 60 + 60, last_minute));
}

void Recorder::copy_from(const Source& source) {
  check_server(source.server());
  const Window extent = source.extent();
  const auto recorded = database_.number("SELECT at + seconds FROM timeline ORDER BY at DESC LIMIT 1");
  const Window window{recorded ? *recorded * kMicrosPerSecond + kUnixEpoch : extent.since, extent.until};
  if (window.until <= window.since) return;
  database_.execute("BEGIN IMMEDIATE");
  copy_frames(source, window);
  copy_episodes(source, window);
  prune((window.until - kUnixEpoch) / kMicrosPerSecond);
  database_.execute("COMMIT");
}

void record(const std::string& path, const std::string& data_directory, const RecordingLimits& limits,
            bool once) {
  std::unique_ptr<Source> source = find_past(data_directory);
  const std::string directory = data_directory.empty() ? source->server().data_directory : data_directory;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int /*signal*/) { is_interrupted = 1; });
  platform::survive_file_size_limit();
  Recorder recorder(path, source->server(), limits);
  for (bool is_away = false; true; std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
    const bool was_current = source->is_current();
    const bool is_last = once || is_interrupted != 0;
    recorder.copy_from(*source);
    if (is_last) return;
    if (was_current) continue;
    try {
      source = std::move(find_running_servers(directory).front());
      if (std::exchange(is_away, false)) complain("the server is back");
    } catch (const Failure& failure) {
      if (!std::exchange(is_away, true)) complain(fmt::format("waiting for the server: {}", failure.what()));
    }
  }
}

}  // namespace fastpaths
