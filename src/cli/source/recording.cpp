// See recording.h. Its numbers are not trusted to be in range.
#include "cli/source/recording.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "cli/text/failure.h"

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
  const bool is_sound = json.is_array() && std::all_of(json.begin(), json.end(), [](const auto& pid) {
                          return pid.is_number_integer();
                        });
  return is_sound ? std::optional(json.get<std::vector<int32_t>>()) : std::nullopt;
}

}  // namespace

Recording::Recording(const std::string& path) : database_(path, Database::kRead) {
  database_.execute("BEGIN");  // all answers are of one moment, though a recorder goes on
  server_.sight = Sight::kGone;
  Database::Query row =
      database_.query("SELECT system_identifier, data_directory, cluster_name, port FROM server");
  if (!row.next()) return;
  server_.system_identifier = row.number();
  server_.data_directory = row.text();
  server_.cluster_name = row.text();
  server_.port = static_cast<uint32_t>(row.number());
}

void Recording::refuse() const { throw Failure("the recording {} has only the past", database_.path()); }

Window Recording::extent() const {
  Database::Query row = database_.query(
      "SELECT (SELECT min(at) FROM timeline), at, seconds FROM timeline ORDER BY at DESC LIMIT 1");
  if (!row.next()) return {};
  const int64_t first = to_second(row.number());
  const int64_t last = to_second(row.number());
  return {first * kMicrosPerSecond, (last + to_width(row.number())) * kMicrosPerSecond};
}

std::pair<int64_t, int64_t> Recording::frames_in(Window window) const {
  const int64_t since = (window.since - kUnixEpoch) / kMicrosPerSecond;
  const auto covering = database_.number(
      "SELECT at FROM (SELECT * FROM timeline WHERE at <= ?1 ORDER BY at DESC LIMIT 1) WHERE at + seconds > "
      "?1",
      since);
  return {std::max<int64_t>(covering.value_or(since), 0),
          (window.until - kUnixEpoch + kMicrosPerSecond - 1) / kMicrosPerSecond};
}

void Recording::for_each_frame(Window window, const std::function<void(const Frame&)>& visit) const {
  const auto [first, end] = frames_in(window);
  Database::Query row = database_.query(
      "SELECT at, seconds, running_ms, waiting_ms, idle_in_transaction_ms, idle_ms, transactions, requests, "
      "overflows, connects, "
      "exits, starts, overflows IS NULL FROM timeline WHERE at >= ? AND at < ? ORDER BY at");
  for (row.with(first, end); row.next();) {
    Frame frame{to_second(row.number()), to_width(row.number()), {}};
    for (uint64_t& value : frame.values) value = row.number();
    visit(frame);
  }
}

Samples Recording::samples(Window window, Grain grain) const {
  Samples all;
  std::unordered_map<int64_t, uint32_t> kinds;
  Database::Query kind = database_.query(
      "SELECT userid, datid, query_key, query_id, datname, usename, application_name, backend_type, "
      "wait_event_type, wait_event, query "
      "FROM kinds LEFT JOIN queries USING (userid, datid, query_key) WHERE id = ?");
  const auto index_of = [&](int64_t id) {
    const auto [known, is_new] = kinds.try_emplace(id, all.kinds.size());
    if (!is_new) return known->second;
    if (!kind.with(id).next())
      throw Failure("the recording {} is damaged: it lacks kind {}", database_.path(), id);
    all.kinds.push_back({{static_cast<uint32_t>(kind.number()), static_cast<uint32_t>(kind.number()),
                          static_cast<uint64_t>(kind.number())},
                         static_cast<uint64_t>(kind.number()),
                         kind.text(),
                         kind.text(),
                         kind.text(),
                         kind.text(),
                         kind.text(),
                         kind.text(),
                         kind.text()});
    return known->second;
  };
  const auto read = [&](const char* table, int64_t first, int64_t end) {
    Database::Query row = database_.query(
        fmt::format("SELECT at, kind, backend_ms FROM {} WHERE at >= ? AND at < ?", table).c_str());
    for (row.with(first, end); row.next();)
      all.samples.push_back(
          {to_second(row.number()), index_of(row.number()), static_cast<uint64_t>(row.number())});
  };
  const auto [first, end] = frames_in(window);
  const int64_t first_minute = grain == kByMinute ? std::min((first + 59) / 60 * 60, end) : end;
  const int64_t end_of_minutes = std::max(end / 60 * 60, first_minute);
  read("samples", first, first_minute);
  read("minutes", first_minute, end_of_minutes);
  read("samples", end_of_minutes, end);
  return all;
}

// One range of the index for each scale finds those that began earlier.
Episodes Recording::episodes(Window window, Which which) const {
  const int64_t since = window.since - kUnixEpoch;
  const int64_t until = window.until - kUnixEpoch;
  Episodes all{{},
               database_.number("SELECT 1 FROM thinned WHERE since_us < ? AND until_us > ?", until, since)
                   .has_value()};
  Database::Query row =
      database_.query(fmt::format("SELECT pid, blocks, began_us, ended_us, query_id, datname, usename, "
                                  "application_name, backend_type, activity, query, "
                                  "wait_event_type, wait_event, waits_for, held_up_by FROM episodes WHERE "
                                  "scale = ?1 AND began_us >= ?2 - (1000000 << ?1) "
                                  "AND began_us < ?3 AND (ended_us IS NULL OR ended_us > ?2) {}",
                                  which == kAll             ? ""
                                  : which == kThoseInTheWay ? "AND blocks > 0"
                                                            : "AND (blocks > 0 OR held_up_by <> '[]')")
                          .c_str());
  for (int64_t scale = 0; scale <= kOpenScale; ++scale)
    for (row.with(scale, since, until); row.next();)
      all.list.push_back({static_cast<int32_t>(row.number()), static_cast<uint32_t>(row.number()),
                          to_time(row.number()), to_time(row.number()), static_cast<uint64_t>(row.number()),
                          row.text(), row.text(), row.text(), row.text(), row.text(), row.text(), row.text(),
                          row.text(), row.text(), to_pids(row.text())});
  std::sort(all.list.begin(), all.list.end(), [](const PastEpisode& a, const PastEpisode& b) {
    return std::tie(a.began, a.pid) < std::tie(b.began, b.pid);
  });
  return all;
}

}  // namespace fastpaths
