// Keeping and reading the sums of connections.
//
// All that is known of a session stays in its slot until it ends, and a reader adds the open ones to the
// table's sums.
#pragma once

#include <optional>

#include "board/board.h"

namespace fastpaths {

// Fills in the counts of `session`.
void open_session(BackendEntry& backend_entry, ClientSession& session);

// Moves it from the slot to the table.
void close_session(const Board& board, BackendEntry& backend_entry, const ClientSession& session,
                   bool exit_is_timed, Timestamp now);

void add_exit_time(const Board& board, const ConnectionKey& key, int64_t micros);

struct ConnectionSums {
  size_t count;
  bool has_sessions;  // false if backends never stopped exiting for long enough to add up the open ones
};

// Fills `entries`, which has room for kMaxConnectionKeys + slots + 1. A zeroed key has what found no place.
ConnectionSums read_connections(const Board& board, ConnectionTable::Entry* entries, Timestamp now);

}  // namespace fastpaths
