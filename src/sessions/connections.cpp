// See connections.h.
#include "sessions/connections.h"

#include "board/statistics.h"

namespace fastpaths {
namespace {

using Values = ConnectionTable::Values;

// So that a client whose name changes with each connection cannot keep a newcomer out.
void add(const Board& board, const ConnectionKey& key, const Values& values) {
  const ConnectionTable table = board.connections(board.epoch());
  const auto place = table.find_or_insert(
      key, values[kLastExit] != 0 ? EvictionPolicy::kLeastRecentlyUsed : EvictionPolicy::kEvictFirst);
  place ? table.add(place, values) : table.add_to_remainder(values);
}

uint64_t connect_time(const ClientSession& session) {
  return std::max<int64_t>(session.ready_at - session.started_at, 0);
}

Values so_far(const Board& board, const BackendEntry& backend_entry, const ClientSession& session,
              Timestamp now) {
  const Timestamp reset = board.shared().stats_reset.get();
  const int64_t time = std::max<int64_t>(now - std::max(session.started_at, reset), 0);
  const Counts counts = counts_since(backend_entry, session.counts_when_ready);
  Values values{};
  if (session.ready_at >= reset) {
    values[kConnected] = 1;
    values[kConnectTime] = connect_time(session);
  }
  values[kSessionSeconds] = time / kMicrosPerSecond;
  values[kSessionTime] = time % kMicrosPerSecond;
  values[kSessionTransactions] =
      counts.transactions() - std::min(counts.transactions(), counts[kTransactionsWithoutStatement]);
  values[kUncountedSessions] = session.is_uncounted;
  return values;
}

}  // namespace

void open_session(BackendEntry& backend_entry, ClientSession& session) {
  backend_entry.counters[kConnects].increment();
  backend_entry.counters[kConnectMicros].set(backend_entry.counters[kConnectMicros].get() +
                                             connect_time(session));
  for (size_t i = 0; i < kCounters; ++i) session.counts_when_ready[i] = backend_entry.counters[i].get();
  backend_entry.session.store(session);
}

void close_session(const Board& board, BackendEntry& backend_entry, const ClientSession& session,
                   bool exit_is_timed, Timestamp now) {
  Values values = so_far(board, backend_entry, session, now);
  values[kLastExit] = now;
  values[kUntimedExits] = exit_is_timed ? 0 : 1;
  board.shared().session_changes.begin_change();
  add(board, session.key, values);
  backend_entry.session.store({});
  board.shared().session_changes.end_change();
}

void add_exit_time(const Board& board, const ConnectionKey& key, int64_t micros) {
  Values values{};
  values[kExitTime] = std::max<int64_t>(micros, 0);
  add(board, key, values);
}

ConnectionSums read_connections(const Board& board, ConnectionTable::Entry* entries, Timestamp now) {
  size_t count = 0;
  const bool is_complete = read_consistently(board.shared().session_changes, [&] {
    const ConnectionTable table = board.connections(board.epoch());
    count = 0;
    table.for_each([&](const ConnectionTable::Entry& entry, ConnectionTable::CellRef /*place*/) {
      entries[count++] = entry;
    });
    if (table.remainder() != Values{}) entries[count++] = {{}, table.remainder(), 0};
    bool complete = true;
    for (uint32_t index = 0; index < board.sizes().backend_entries; ++index) {
      ClientSession session;
      complete &= board.backend_entry(index).session.load(session);
      if (session.pid == 0) continue;
      entries[count] = {session.key, so_far(board, board.backend_entry(index), session, now), 0};
      entries[count++].values[kOpenSessions] = 1;
    }
    return complete;
  });
  return {merge_entries<ConnectionTable>(entries, count), is_complete};
}

}  // namespace fastpaths
