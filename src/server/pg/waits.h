// What other processes wait for.
#pragma once

#include "server/pg/containers.h"

namespace fastpaths {

// Fills in one for each slot. It reads the PGPROCs without a lock, as pg_stat_activity does. The server does
// not time a wait for a pin or a snapshot, so there `since` is the collector's, or zero until that has seen
// it.
void read_waits(const Board& board, Wait* waits);

// A later look at one of those. It keeps a timed wait that goes on under the same title, which may be shared.
// A new one that the server does not time is taken to begin `now`.
Wait read_wait_again(const Board& board, uint32_t slot, const Wait& earlier, Timestamp now);

// With no pids yet, and nothing but the kind of what is awaited.
Holdup holdup_of(const Wait& wait, Timestamp now);

// A database whose catalog has a relation of `database`, for which the process in this slot waits.
inline Oid catalog_for(Oid database, uint32_t slot) {
  return OidIsValid(database) ? database : Oid{proc_in(slot).databaseId};
}

// The processes that have a snapshot, by the age of its xmin, oldest first.
Vector<int32_t> snapshot_holders();

}  // namespace fastpaths
