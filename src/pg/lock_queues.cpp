// See lock_queues.h.
#include "pg/lock_queues.h"

#include "pg/waits.h"

namespace fastpaths {
namespace {

// Without the partition's lock this is a guess: the LOCK stays mapped, but may be passing to another tag.
uint32_t partition_of(const LOCK* lock) { return LockHashPartition(LockTagHashCode(&lock->tag)); }

// With the partition's lock held, this settles the guess.
bool is_in_partition(const LOCK* lock, uint32_t proc_number, uint32_t partition) {
  bool found = false;
  for_each_linked<PROCLOCK>(ProcGlobal->allProcs[proc_number].myProcLocks[partition],
                            offsetof(PROCLOCK, procLink),
                            [&](const PROCLOCK& claim) { found |= claim.tag.myLock == lock; });
  return found;
}

}  // namespace

LockQueues::LockQueues(Detail detail)
    : rows_(allocate<LOCKTAG>(proc_count())), places_(allocate<uint32_t>(proc_count())) {
  std::array<bool, NUM_LOCK_PARTITIONS> has_waiters{};
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    const LOCK* lock = proc_at(proc_number).waitLock;
    if (lock == nullptr) continue;
    has_waiters[partition_of(lock)] = true;
    if (detail == kWithRows && lock->tag.locktag_type == LOCKTAG_TRANSACTION)
      row_waiters_.push_back(proc_number);
  }
  for (uint32_t partition = 0; partition < has_waiters.size(); ++partition) {
    CHECK_FOR_INTERRUPTS();
    if (has_waiters[partition] || !row_waiters_.empty()) copy_partition(partition);
  }
  waiters_.sort([](const Waiter& a, const Waiter& b) { return a.group < b.group; });
}

void LockQueues::copy_partition(uint32_t partition) {
  LWLockAcquire(LockHashPartitionLockByIndex(partition), LW_SHARED);
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    const LOCK* lock = proc_at(proc_number).waitLock;
    if (lock != nullptr && places_[proc_number] == 0 && partition_of(lock) == partition &&
        is_in_partition(lock, proc_number, partition))
      copy_lock(*lock);
  }
  for (const uint32_t proc_number : row_waiters_)
    for_each_linked<PROCLOCK>(
        ProcGlobal->allProcs[proc_number].myProcLocks[partition], offsetof(PROCLOCK, procLink),
        [&](const PROCLOCK& claim) {
          if (claim.holdMask != 0 && claim.tag.myLock->tag.locktag_type == LOCKTAG_TUPLE)
            rows_[proc_number] = claim.tag.myLock->tag;
        });
  LWLockRelease(LockHashPartitionLockByIndex(partition));
}

void LockQueues::copy_lock(const LOCK& lock) {
  uint32_t place = 0;
  for_each_linked<PGPROC>(lock.waitProcs, kQueueLinkOfProcess,
                          [&](const PGPROC& proc) { places_[proc_number_of(&proc)] = ++place; });

  const size_t first_party = parties_.size();
  const size_t first_waiter = waiters_.size();
  const LOCKMASK* conflicts = GetLocksMethodTable(&lock)->conflictTab;
  for_each_linked<PROCLOCK>(lock.procLocks, offsetof(PROCLOCK, lockLink), [&](const PROCLOCK& claim) {
    const PGPROC* proc = claim.tag.myProc;
    Party party{proc_number_of(claim.groupLeader), claim.groupLeader->pid, claim.holdMask, 0, 0};
    if (proc->waitLock == &lock) {
      party.awaits = LOCKBIT_ON(proc->waitLockMode);
      party.place = places_[proc_number_of(proc)];
      waiters_.push_back({party.group, proc_number_of(proc), lock.tag, proc->waitLockMode, party.place,
                          conflicts[proc->waitLockMode], first_party, 0});
    }
    parties_.push_back(party);
  });
  for (size_t i = first_waiter; i < waiters_.size(); ++i) waiters_[i].end_party = parties_.size();
}

// Null if none of it waits.
const LockQueues::Waiter* LockQueues::first_of_group(uint32_t proc_number) const {
  const PGPROC* leader = proc_at(proc_number).lockGroupLeader;
  const uint32_t group = leader != nullptr ? proc_number_of(leader) : proc_number;
  const Waiter* first = std::partition_point(waiters_.begin(), waiters_.end(),
                                             [&](const Waiter& waiter) { return waiter.group < group; });
  return first != waiters_.end() && first->group == group ? first : nullptr;
}

bool LockQueues::find_blockers(uint32_t proc_number, int32_t pid, Vector<Blocker>& blockers) const {
  blockers.resize(0);
  const Waiter* const first = first_of_group(proc_number);
  if (first == nullptr || proc_at(proc_number).pid != pid) return false;
  for (const Waiter* waiter = first; waiter != waiters_.end() && waiter->group == first->group; ++waiter) {
    for (size_t i = waiter->first_party; i < waiter->end_party; ++i) {
      const Party& party = parties_[i];
      const LOCKMASK in_the_way = party.holds | (party.place < waiter->place ? party.awaits : 0);
      if (party.group != first->group && (in_the_way & waiter->conflicts) != 0)
        blockers.push_back({party.pid, party.group});
    }
  }
  return true;
}

WaitTarget LockQueues::wait_target_of(uint32_t proc_number) const {
  WaitTarget awaited{kLockWait, InvalidOid, {}, kUnknown, {}, {}, {}};
  const Waiter* waiter = first_of_group(proc_number);
  if (waiter == nullptr) return awaited;
  for (const Waiter* other = waiter; other != waiters_.end() && other->group == waiter->group; ++other)
    if (other->proc_number == proc_number) waiter = other;

  const LOCKTAG& tag = waiter->tag;
  awaited.lock_type = tag.locktag_type;
  awaited.mode.assign(GetLockmodeName(tag.locktag_lockmethodid, waiter->mode));
  awaited.key = {tag.locktag_field1, tag.locktag_field2, tag.locktag_field3, tag.locktag_field4};

  const LOCKTAG& row = rows_[waiter->proc_number];
  const LOCKTAG& about =
      tag.locktag_type == LOCKTAG_TRANSACTION && row.locktag_type == LOCKTAG_TUPLE ? row : tag;
  switch (about.locktag_type) {
    case LOCKTAG_PAGE:
    case LOCKTAG_TUPLE: awaited.block = about.locktag_field3; [[fallthrough]];
    case LOCKTAG_RELATION:
    case LOCKTAG_RELATION_EXTEND:
      awaited.relation = {catalog_for(about.locktag_field1, waiter->proc_number), about.locktag_field2,
                          InvalidOid, InvalidOid};
      [[fallthrough]];
    default: awaited.datid = about.locktag_field1; break;
    case LOCKTAG_TRANSACTION:
    case LOCKTAG_VIRTUALTRANSACTION:
    case LOCKTAG_SPECULATIVE_TOKEN: break;
  }
  return awaited;
}

}  // namespace fastpaths
