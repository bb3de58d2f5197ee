// Writes and reads the statistics of client connections that pg_fast_connections shows.
//
// While a session is open, everything about it is in its backend entry, the part of the board (our shared
// memory segment) that belongs to its PGPROC. The session is added to the board's table of connections only
// when it ends, so no statement ever touches that table. A reader adds the open sessions to the table's sums.
#pragma once

#include "board/board.h"

namespace fastpaths {

// Counts the connection, and publishes `session` in the backend's entry. This also copies the entry's
// counters into `session`, so that the session's own transactions can later be found by subtraction.
void open_session(BackendEntry& entry, ClientSession& session);

// Moves the session from the backend's entry to the table. `is_exit_timed` says whether the backend is timing
// its exit, and will pass the duration to add_connection_exit_time().
void close_session(const Board& board, BackendEntry& entry, const ClientSession& session, bool is_exit_timed,
                   Timestamp now);

void add_connection_exit_time(const Board& board, const ConnectionKey& key, uint64_t micros);

struct ConnectionSums {
  size_t count;  // how many entries have been filled in

  // False if no consistent read succeeded, because backends kept exiting. A session may then have been missed
  // or counted twice.
  bool is_consistent;
};

// Fills `entries` with the sums of the closed and open sessions for each key. The array must have room for
// kMaxConnectionKeys + 1 elements, plus one for each backend entry. A zeroed key combines the sessions whose
// keys did not fit into the table, or were evicted.
ConnectionSums read_connections(const Board& board, ConnectionTable::Entry* entries, Timestamp now);

}  // namespace fastpaths
