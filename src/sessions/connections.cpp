// See connections.h.
#include "sessions/connections.h"

#include "board/statistics.h"

namespace fastpaths {
namespace {

using Values = ConnectionTable::Values;

// So that a client whose name changes with each connection cannot keep a newcomer out.
void add(const Board& board, const ConnectionKey& key, const Values& values) {
  const ConnectionTable table = board.connections(board.epoch());
  const auto place =
      table.find_or_insert(key, values[kLastExit] != 0 ? Tenure::kUntilOldest : Tenure::kProvisional);
  place ? table.add(place, values) : table.add_to_remainder(values);
}

uint64_t connect_time(const ClientSession& session) {
  return std::max<int64_t>(session.ready_at - session.started_at, 0);
}

Values so_far(const Board& board, const Slot& slot, const ClientSession& session, Timestamp now) {
  const Timestamp reset = board.shared().stats_reset.get();
  const int64_t time = std::max<int64_t>(now - std::max(session.started_at, reset), 0);
  const Counts counts = counts_since(slot, session.counts_when_ready);
  Values values{};
  if (session.ready_at >= reset) {
    values[kConnected] = 1;
    values[kConnectTime] = connect_time(session);
  }
  values[kSessionSeconds] = time / kMicrosPerSecond;
  values[kSessionTime] = time % kMicrosPerSecond;
  values[kSessionTransactions] =
      counts.transactions() - std::min(counts.transactions(), counts[kUnaskedTransactions]);
  values[kUncountedSessions] = session.is_uncounted;
  return values;
}

}  // namespace

void open_session(Slot& slot, ClientSession& session) {
  slot.counters[kConnects].increment();
  slot.counters[kConnectMicros].set(slot.counters[kConnectMicros].get() + connect_time(session));
  for (size_t i = 0; i < kCounters; ++i) session.counts_when_ready[i] = slot.counters[i].get();
  slot.session.store(session);
}

void close_session(const Board& board, Slot& slot, const ClientSession& session, bool exit_is_timed,
                   Timestamp now) {
  Values values = so_far(board, slot, session, now);
  values[kLastExit] = now;
  values[kUntimedExits] = exit_is_timed ? 0 : 1;
  board.shared().session_moves.begin_move();
  add(board, session.key, values);
  slot.session.store({});
  board.shared().session_moves.end_move();
}

void add_exit_time(const Board& board, const ConnectionKey& key, int64_t micros) {
  Values values{};
  values[kExitTime] = std::max<int64_t>(micros, 0);
  add(board, key, values);
}

ConnectionSums read_connections(const Board& board, ConnectionTable::Entry* entries, Timestamp now) {
  size_t count = 0;
  const bool is_whole = read_between_moves(board.shared().session_moves, [&] {
    const ConnectionTable table = board.connections(board.epoch());
    count = 0;
    table.for_each([&](const ConnectionTable::Entry& entry, ConnectionTable::Place /*place*/) {
      entries[count++] = entry;
    });
    if (table.remainder() != Values{}) entries[count++] = {{}, table.remainder(), 0};
    bool complete = true;
    for (uint32_t index = 0; index < board.sizes().slots; ++index) {
      ClientSession session;
      complete &= board.slot(index).session.load(session);
      if (session.pid == 0) continue;
      entries[count] = {session.key, so_far(board, board.slot(index), session, now), 0};
      entries[count++].values[kOpenSessions] = 1;
    }
    return complete;
  });
  return {merge_entries<ConnectionTable>(entries, count), is_whole};
}

}  // namespace fastpaths
