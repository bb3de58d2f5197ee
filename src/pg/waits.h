// What other processes wait for.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

// Fills in one for each slot. It reads the PGPROCs without a lock, as pg_stat_activity does. The server does
// not time a wait for a pin or a snapshot, so there `since` is the collector's, or zero until that has seen
// it.
void read_waits(const Board& board, Wait* waits);

// A process may have gone through many titles since then. This reads its newest, if it has one, and brings
// `wait` to the same moment. A wait with a kind is kept under the same title, since it may be a shared one.
// False if the process does not hold still, or is gone.
bool read_title_and_wait(const Board& board, uint32_t proc_number, const BackendIdentity& owner, Title& title,
                         Wait& wait);

// For the collector: a wait that the server does not time begins when it is first seen.
inline void set_wait_start_if_unknown(Wait& wait, Timestamp now) {
  if (wait.kind != kNoWait && wait.kind != kLockWait && wait.since == 0) wait.since = now;
}

// With no pids yet, and nothing but the kind of what is awaited.
BlockerReport empty_blocker_report(const Wait& wait, Timestamp now);

// A database whose catalog has a relation of `database`, for which the process in this slot waits.
inline Oid catalog_for(Oid database, uint32_t proc_number) {
  return OidIsValid(database) ? database : Oid{proc_at(proc_number).databaseId};
}

// The processes that have a snapshot, by the age of its xmin, oldest first.
Vector<int32_t> snapshot_holders();

}  // namespace fastpaths
