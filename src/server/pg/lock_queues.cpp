// See lock_queues.h.
#include "server/pg/lock_queues.h"

namespace fastpaths {
namespace {

const volatile PGPROC& proc_in(uint32_t slot) { return ProcGlobal->allProcs[slot]; }

// Without the partition's lock this is a guess: the LOCK stays mapped, but may be passing to another tag.
uint32_t partition_of(const LOCK* lock) { return LockHashPartition(LockTagHashCode(&lock->tag)); }

// With the partition's lock held, this settles the guess.
bool is_in_partition(const LOCK* lock, uint32_t slot, uint32_t partition) {
  bool found = false;
  for_each_linked<PROCLOCK>(ProcGlobal->allProcs[slot].myProcLocks[partition], offsetof(PROCLOCK, procLink),
                            [&](const PROCLOCK& claim) { found |= claim.tag.myLock == lock; });
  return found;
}

}  // namespace

LockQueues::LockQueues() : places_(allocate<uint32_t>(slot_count())) {
  std::array<bool, NUM_LOCK_PARTITIONS> has_waiters{};
  for (uint32_t slot = 0; slot < slot_count(); ++slot)
    if (const LOCK* lock = proc_in(slot).waitLock) has_waiters[partition_of(lock)] = true;
  for (uint32_t partition = 0; partition < has_waiters.size(); ++partition) {
    CHECK_FOR_INTERRUPTS();
    if (has_waiters[partition]) copy_partition(partition);
  }
  waiters_.sort([](const Waiter& a, const Waiter& b) { return a.group < b.group; });
}

void LockQueues::copy_partition(uint32_t partition) {
  LWLockAcquire(LockHashPartitionLockByIndex(partition), LW_SHARED);
  for (uint32_t slot = 0; slot < slot_count(); ++slot) {
    const LOCK* lock = proc_in(slot).waitLock;
    if (lock != nullptr && places_[slot] == 0 && partition_of(lock) == partition &&
        is_in_partition(lock, slot, partition))
      copy_lock(*lock);
  }
  LWLockRelease(LockHashPartitionLockByIndex(partition));
}

void LockQueues::copy_lock(const LOCK& lock) {
  uint32_t place = 0;
  for_each_linked<PGPROC>(lock.waitProcs, offsetof(PGPROC, links),
                          [&](const PGPROC& proc) { places_[slot_index(&proc)] = ++place; });

  const size_t first_party = parties_.size();
  const size_t first_waiter = waiters_.size();
  const LOCKMASK* conflicts = GetLocksMethodTable(&lock)->conflictTab;
  for_each_linked<PROCLOCK>(lock.procLocks, offsetof(PROCLOCK, lockLink), [&](const PROCLOCK& claim) {
    const PGPROC* proc = claim.tag.myProc;
    Party party{slot_index(claim.groupLeader), claim.groupLeader->pid, claim.holdMask, 0, 0};
    if (proc->waitLock == &lock) {
      party.awaits = LOCKBIT_ON(proc->waitLockMode);
      party.place = places_[slot_index(proc)];
      waiters_.push_back({party.group, party.place, conflicts[proc->waitLockMode], first_party, 0});
    }
    parties_.push_back(party);
  });
  for (size_t i = first_waiter; i < waiters_.size(); ++i) waiters_[i].end_party = parties_.size();
}

bool LockQueues::find_blockers(uint32_t slot, int32_t pid, Vector<int32_t>& pids) const {
  pids.resize(0);
  const PGPROC* leader = proc_in(slot).lockGroupLeader;
  if (proc_in(slot).pid != pid) return false;
  const uint32_t group = leader != nullptr ? slot_index(leader) : slot;
  const Waiter* first = std::partition_point(waiters_.begin(), waiters_.end(),
                                             [&](const Waiter& waiter) { return waiter.group < group; });
  const Waiter* waiter = first;
  for (; waiter != waiters_.end() && waiter->group == group; ++waiter) {
    for (size_t i = waiter->first_party; i < waiter->end_party; ++i) {
      const Party& party = parties_[i];
      const LOCKMASK in_the_way = party.holds | (party.place < waiter->place ? party.awaits : 0);
      if (party.group != group && (in_the_way & waiter->conflicts) != 0) pids.push_back(party.pid);
    }
  }
  return waiter != first;
}

}  // namespace fastpaths
