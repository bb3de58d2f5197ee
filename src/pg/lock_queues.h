// Finds which processes block which, for all waiting processes, from one pass over the shared lock table.
//
// pg_blocking_pids() takes the LWLocks of all partitions of that table together, and does so again for each
// waiter. LockQueues takes each partition's LWLock at most once, in shared mode, and never holds two at a
// time. So its copy of each lock is consistent, but locks in different partitions are copied at different
// moments.
//
// As in pg_blocking_pids(), a lock group (a parallel leader and its workers) is treated as one process, which
// has the leader's pid.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

// A copy of the holders and waiters of each lock that has a waiter. It lives in the current memory context.
class LockQueues {
 public:
  enum Detail {
    // Only the partitions that contain a lock with a waiter are read.
    kQueuesOnly,

    // This also identifies the contended rows. A process that is blocked on a row sleeps on the transaction
    // id lock of the row's locker. Meanwhile it holds a tuple lock, whose tag identifies the row. That tuple
    // lock can be in any partition, so all partitions are read if any process waits for a transaction.
    kWithContendedRows,
  };

  // A blocker that is a prepared transaction has pid 0, and a proc_number of proc_count() or higher.
  struct Blocker {
    int32_t pid;
    uint32_t proc_number;
    uint32_t local_transaction_id;  // at the time of the copy
  };

  explicit LockQueues(Detail detail);

  // Sets `blockers` to what pg_blocking_pids() would return, which can include duplicates. Returns false if
  // the process was not waiting, or has exited.
  bool find_blockers(uint32_t proc_number, int32_t pid, Vector<Blocker>& blockers) const;

  // Returns nothing unless the process, or another member of its lock group, waits for a lock. The time is
  // zero in the first moment of a wait.
  std::optional<Timestamp> wait_start_of(uint32_t proc_number) const;

  bool waits_itself(uint32_t proc_number) const { return queue_positions_[proc_number] != 0; }

  // Describes the lock that the process waits for. If the process is not waiting itself, this describes the
  // lock that another member of its lock group waits for.
  WaitTarget wait_target_of(uint32_t proc_number) const;

 private:
  // A copy of a PROCLOCK, which stands for one process that holds a lock or waits for it.
  struct ProcLockCopy {
    uint32_t leader;  // the PGPROC number of the process's lock group leader, or its own outside a group
    int32_t leader_pid;
    uint32_t local_transaction_id;
    LOCKMASK held_modes;
    LOCKMASK awaited_mode;    // zero if the process does not wait for this lock
    uint32_t queue_position;  // counts from 1; zero if the process does not wait for this lock
  };

  struct Waiter {
    uint32_t leader;  // as in ProcLockCopy
    uint32_t proc_number;
    Timestamp wait_start;
    LOCKTAG tag;
    LOCKMODE mode;
    LOCKMASK conflicting_modes;
    uint32_t queue_position;

    // The elements of proclocks_ that belong to the awaited lock.
    size_t proclocks_begin;
    size_t proclocks_end;
  };

  // The caller of these three methods must hold the partition's LWLock.
  void copy_awaited_locks(uint32_t partition);
  void copy_lock(const LOCK& lock);
  void copy_tuple_locks(uint32_t partition);

  // The members of the process's lock group that wait for a lock.
  Span<Waiter> waiters_in_group_of(uint32_t proc_number) const;

  // Returns the process's own wait if it has one, and otherwise the first wait in its lock group, or null.
  const Waiter* waiter_for(uint32_t proc_number) const;

  Vector<ProcLockCopy> proclocks_;
  Vector<Waiter> waiters_;  // sorted by leader

  // The PGPROC numbers of the processes that wait for a transaction. It is empty with kQueuesOnly.
  Vector<uint32_t> transaction_waiters_;

  // These two arrays are indexed by PGPROC number.
  LOCKTAG* tuple_locks_;       // for a process in transaction_waiters_, its tuple lock; otherwise zeroes
  uint32_t* queue_positions_;  // counts from 1; zero until the process has been found in a wait queue
};

}  // namespace fastpaths
