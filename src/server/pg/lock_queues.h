// Who blocks whom, for all waiters from one look at the lock table.
//
// pg_blocking_pids() takes all partitions of that table at once, and for each waiter anew. This takes only
// those in which somebody waits, once each and one at a time.
#pragma once

#include "server/pg/containers.h"

namespace fastpaths {

// A copy, in the current memory context, of the locks that are waited for.
class LockQueues {
 public:
  LockQueues();

  // Sets `pids` to what pg_blocking_pids() gives for the process in this slot. False if it was not waiting.
  bool find_blockers(uint32_t slot, int32_t pid, Vector<int32_t>& pids) const;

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
    uint32_t place;
    LOCKMASK conflicts;
    size_t first_party;  // of its lock
    size_t end_party;
  };

  void copy_partition(uint32_t partition);
  void copy_lock(const LOCK& lock);

  Vector<Party> parties_;
  Vector<Waiter> waiters_;  // by group
  uint32_t* places_;        // by slot, from 1; zero until it has been seen in a queue
};

}  // namespace fastpaths
