// Reads from the PGPROCs what other processes are waiting for. Some functions also read the board (our shared
// memory segment), where each backend publishes its process titles.
//
// The PGPROCs are read without a lock, as pg_stat_activity reads wait events. No pointer in a PGPROC is
// dereferenced here: waitLock is only tested for null, and lockGroupLeader is only turned into a number. (The
// LOCK behind waitLock is read in lock_queues.cpp.) From PostgreSQL 17 on, finding the name of an extension's
// wait event takes WaitEventCustomLock in shared mode.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

// Fills in `waits`, which has an element for each PGPROC. If one member of a lock group waits for a lock, all
// members get kLockWait, because pg_blocking_pids() treats the group as one process.
//
// The server records a start time only for lock waits. For a wait on a buffer pin or a recovery conflict,
// Wait::since is the time when the collector (our sampling background worker) first saw the wait, or zero if
// the collector has not seen it yet.
void read_waits(const Board& board, Wait* waits);

// Reads the process's newest title, and reads `wait` again, so that both are from the same moment. The result
// of read_waits() may be out of date by now. `title` is not changed if the process has published none.
// Returns false if the process is gone, or if it changed its title during each of several attempts.
bool read_title_and_wait(const Board& board, uint32_t proc_number, const BackendIdentity& identity,
                         Title& title, Wait& wait);

// Prefetches the members of a PGPROC that say what the process is waiting for.
void prefetch_wait(uint32_t proc_number);

// The collector calls this for each wait. It sets the start time of a wait on a buffer pin or a recovery
// conflict, if that wait is seen for the first time.
inline void set_wait_start_if_unknown(Wait& wait, Timestamp now) {
  if (wait.kind != kNoWait && wait.kind != kLockWait && wait.since == 0) wait.since = now;
}

// The PGPROC number of the process's lock group leader, or its own number if it is in no lock group.
inline uint32_t lock_group_leader_of(uint32_t proc_number) {
  const PGPROC* leader = proc_at(proc_number).lockGroupLeader;
  return leader != nullptr ? proc_number_of(leader) : proc_number;
}

// The database in which the name of an awaited relation can be looked up. A shared catalog belongs to no
// database, so the waiting process's database is used for it.
inline Oid database_for_name_lookup(Oid relation_database, uint32_t waiter_proc_number) {
  if (OidIsValid(relation_database)) return relation_database;
  return proc_at(waiter_proc_number).databaseId;
}

// Returns a WaitTarget that has only its kind (a WaitKind) set. The awaited object is unknown.
WaitTarget unknown_wait_target(uint32_t kind);

// Starts a report about what blocks this wait. The caller fills in the awaited object and the blocking
// processes.
BlockerReport empty_blocker_report(const Wait& wait, Timestamp now);

// Returns the pids of the backends that have a snapshot, beginning with the oldest xmin. This takes
// XidGenLock in shared mode, but not ProcArrayLock.
Vector<int32_t> find_snapshot_holders();

}  // namespace fastpaths
