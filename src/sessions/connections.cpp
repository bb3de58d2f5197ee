// Computes what a client session contributes to pg_fast_connections, both when the session ends and when a
// reader finds it still open. An open session is in its backend's entry on the board (our shared memory
// segment), and closed sessions are summed up in the board's table of connections.
#include "sessions/connections.h"

#include "board/statistics.h"

namespace fastpaths {
namespace {

void add_to_connections(const Board& board, const ConnectionKey& key, const ConnectionTable::Values& values,
                        EvictionPolicy policy) {
  const ConnectionTable table = board.connections(board.epoch());
  const ConnectionTable::CellRef cell = table.find_or_insert(key, policy);
  if (cell) {
    table.add(cell, values);
  } else {
    // The table has no room for the key. The remainder sums up everything that belongs to no key.
    table.add_to_remainder(values);
  }
}

uint64_t connect_micros(const ClientSession& session) {
  return std::max<int64_t>(session.ready_at - session.started_at, 0);
}

// What the session contributes up to `now`. Anything from before the last statistics reset is left out.
ConnectionTable::Values values_of_session(const Board& board, const BackendEntry& entry,
                                          const ClientSession& session, Timestamp now) {
  const Timestamp stats_reset = board.global_state().stats_reset.get();
  ConnectionTable::Values values{};
  if (session.ready_at >= stats_reset) {
    values[kSessionsStarted] = 1;
    values[kSessionConnectMicros] = connect_micros(session);
  }

  const Timestamp counted_from = std::max(session.started_at, stats_reset);
  const int64_t session_micros = std::max<int64_t>(now - counted_from, 0);
  values[kSessionSeconds] = session_micros / kMicrosPerSecond;
  values[kSessionSubsecondMicros] = session_micros % kMicrosPerSecond;

  // Transactions that the server started by itself do not count. The counters are not read at one instant, so
  // the subtraction must guard against a negative result.
  const Counts counts = counts_since(entry, session.counts_at_session_start);
  const uint64_t transactions = counts.transactions();
  values[kSessionTransactions] = transactions - std::min(transactions, counts[kTransactionsWithoutStatement]);
  values[kSessionsWithoutTransactionCount] = session.has_uncounted_transactions;
  return values;
}

}  // namespace

[[gnu::cold, gnu::flatten]] void open_session(BackendEntry& entry, ClientSession& session) {
  entry.counters[kConnects].increment();
  AtomicValue<uint64_t>& total_connect_micros = entry.counters[kConnectMicros];
  total_connect_micros.set(total_connect_micros.get() + connect_micros(session));

  for (size_t i = 0; i < kCounterCount; ++i) session.counts_at_session_start[i] = entry.counters[i].get();
  entry.session.store(session);
}

[[gnu::cold, gnu::flatten]] void close_session(const Board& board, BackendEntry& entry,
                                               const ClientSession& session, bool is_exit_timed,
                                               Timestamp now) {
  ConnectionTable::Values values = values_of_session(board, entry, session, now);
  values[kUntimedExits] = is_exit_timed ? 0 : 1;
  values[kLastSessionEnd] = now;

  // A reader that overlaps this change tries again, so that it sees the session in exactly one place.
  board.global_state().session_changes.begin_change();
  // Keys can be evicted, so that a client with a new application_name for each connection cannot fill the
  // table permanently.
  add_to_connections(board, session.key, values, EvictionPolicy::kLeastRecentlyUsed);
  entry.session.store({});
  board.global_state().session_changes.end_change();
}

[[gnu::cold, gnu::flatten]] void add_connection_exit_time(const Board& board, const ConnectionKey& key,
                                                          uint64_t micros) {
  ConnectionTable::Values values{};
  values[kSessionExitMicros] = micros;
  // close_session() has just added the key. If the key has been evicted since, its new entry would have only
  // an exit time. With this policy, such an entry cannot evict a complete entry.
  add_to_connections(board, key, values, EvictionPolicy::kEvictFirst);
}

ConnectionSums read_connections(const Board& board, ConnectionTable::Entry* entries, Timestamp now) {
  size_t count = 0;
  const auto add_entry = [&](const ConnectionKey& key, const ConnectionTable::Values& values) {
    entries[count++] = {key, values, /*cell_index=*/0};
  };

  const auto read_closed_and_open_sessions = [&] {
    count = 0;
    const ConnectionTable closed = board.connections(board.epoch());
    closed.for_each([&](const ConnectionTable::Entry& entry, ConnectionTable::CellRef /*cell*/) {
      entries[count++] = entry;
    });
    if (closed.remainder() != ConnectionTable::Values{}) add_entry(ConnectionKey{}, closed.remainder());

    bool is_complete = true;
    for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
      const BackendEntry& backend_entry = board.backend_entry(proc_number);
      ClientSession session;
      if (!backend_entry.session.load(session)) is_complete = false;
      if (session.pid == 0) continue;
      ConnectionTable::Values values = values_of_session(board, backend_entry, session, now);
      values[kOpenSessions] = 1;
      add_entry(session.key, values);
    }
    return is_complete;
  };

  const bool is_consistent =
      read_consistently(board.global_state().session_changes, read_closed_and_open_sessions);
  return {merge_entries<ConnectionTable>(entries, count), is_consistent};
}

}  // namespace fastpaths
