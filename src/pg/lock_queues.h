// Who blocks whom, for all waiters from one look at the lock table.
//
// pg_blocking_pids() takes all partitions of that table at once, and for each waiter anew. This takes only
// those in which somebody waits, once each and one at a time.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

// A copy, in the current memory context, of the locks that are waited for.
class LockQueues {
 public:
  // Who waits for a row waits for a transaction, and only another lock, in any partition, tells of the row.
  enum Detail { kQueuesOnly, kWithRows };
  explicit LockQueues(Detail detail);

  // A parallel group counts as its leader. A prepared transaction has pid 0, and a slot beyond the board's.
  struct Blocker {
    int32_t pid;
    uint32_t proc_number;
  };

  // Sets `blockers` to what pg_blocking_pids() gives for the process in this slot. False if it was not
  // waiting.
  bool find_blockers(uint32_t proc_number, int32_t pid, Vector<Blocker>& blockers) const;

  // What it waits for or, if it does not itself, another of its parallel group.
  WaitTarget wait_target_of(uint32_t proc_number) const;

 private:
  // A process that holds a lock or waits for it. A parallel group counts as its leader.
  struct Party {
    uint32_t group;  // the leader's slot
    int32_t pid;     // the leader's; zero for a prepared transaction
    LOCKMASK holds;
    LOCKMASK awaits;
    uint32_t place;  // in the queue, if it awaits
  };

  struct Waiter {
    uint32_t group;
    uint32_t proc_number;
    LOCKTAG tag;
    LOCKMODE mode;
    uint32_t place;
    LOCKMASK conflicts;
    size_t first_party;  // of its lock
    size_t end_party;
  };

  const Waiter* first_of_group(uint32_t proc_number) const;
  void copy_partition(uint32_t partition);
  void copy_lock(const LOCK& lock);

  Vector<uint32_t> row_waiters_;  // the slots of those that may wait for a row
  LOCKTAG* rows_;                 // by slot: the tuple that it has locked, if any
  Vector<Party> parties_;
  Vector<Waiter> waiters_;  // by group
  uint32_t* places_;        // by slot, from 1; zero until it has been seen in a queue
};

}  // namespace fastpaths
