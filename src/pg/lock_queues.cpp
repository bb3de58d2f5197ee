// Copies the wait queues out of the shared lock table, and applies the rules of pg_blocking_pids() to the
// copy.
//
// PGPROC.waitLock points to the LOCK that a process waits for. That LOCK is protected by the LWLock of its
// partition, but the partition can be computed only from the LOCK's tag. So we dereference waitLock in two
// steps:
//
// 1. We compute the partition from the LOCK's tag, without necessarily holding that partition's LWLock. This
//    cannot crash, because a LOCK stays in shared memory even when it is freed. But the LOCK may have been
//    reused for another tag, so the result is only a guess.
// 2. Under the LWLock of the guessed partition, has_proclock_in_partition() confirms the guess. Only then are
//    the LOCK's lists read.
#include "pg/lock_queues.h"

#include "pg/waits.h"

namespace fastpaths {
namespace {

uint32_t guess_partition(const LOCK* lock) { return LockHashPartition(LockTagHashCode(&lock->tag)); }

// Whether the process has a PROCLOCK for `lock` in this partition. If so, the LOCK belongs to the partition,
// and cannot change or be freed while the caller holds the partition's LWLock.
bool has_proclock_in_partition(uint32_t proc_number, const LOCK* lock, uint32_t partition) {
  bool found = false;
  for_each_proclock(ProcGlobal->allProcs[proc_number], partition, [&](const PROCLOCK& proclock) {
    if (proclock.tag.myLock == lock) found = true;
  });
  return found;
}

// Fills in the database, the relation and the block of `target`, as far as this type of lock tag has them.
// The SET_LOCKTAG macros in lock.h define the fields.
void set_locked_object(WaitTarget& target, const LOCKTAG& tag, uint32_t waiter_proc_number) {
  const int type = tag.locktag_type;
  const bool has_database =
      type != LOCKTAG_TRANSACTION && type != LOCKTAG_VIRTUALTRANSACTION && type != LOCKTAG_SPECULATIVE_TOKEN;
  const bool has_block = type == LOCKTAG_PAGE || type == LOCKTAG_TUPLE;
  const bool has_relation = has_block || type == LOCKTAG_RELATION || type == LOCKTAG_RELATION_EXTEND;

  if (has_database) target.datid = tag.locktag_field1;
  if (has_relation) {
    target.relation.database = database_for_name_lookup(tag.locktag_field1, waiter_proc_number);
    target.relation.relid = tag.locktag_field2;
  }
  if (has_block) target.block = tag.locktag_field3;
  if (type == LOCKTAG_TUPLE) target.row_offset = tag.locktag_field4;
}

}  // namespace

// ---- Copying ----

LockQueues::LockQueues(Detail detail)
    : tuple_locks_(allocate<LOCKTAG>(proc_count())), queue_positions_(allocate<uint32_t>(proc_count())) {
  std::array<bool, NUM_LOCK_PARTITIONS> has_waiters{};
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    const LOCK* lock = proc_at(proc_number).waitLock;
    if (lock == nullptr) continue;
    has_waiters[guess_partition(lock)] = true;
    if (detail == kWithContendedRows && lock->tag.locktag_type == LOCKTAG_TRANSACTION)
      transaction_waiters_.push_back(proc_number);
  }

  for (uint32_t partition = 0; partition < NUM_LOCK_PARTITIONS; ++partition) {
    CHECK_FOR_INTERRUPTS();
    const bool may_have_tuple_locks_to_copy = !transaction_waiters_.empty();
    if (!has_waiters[partition] && !may_have_tuple_locks_to_copy) continue;
    LWLockAcquire(LockHashPartitionLockByIndex(partition), LW_SHARED);
    copy_awaited_locks(partition);
    copy_tuple_locks(partition);
    LWLockRelease(LockHashPartitionLockByIndex(partition));
  }
  waiters_.sort([](const Waiter& a, const Waiter& b) { return a.leader < b.leader; });
}

void LockQueues::copy_awaited_locks(uint32_t partition) {
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    const LOCK* lock = proc_at(proc_number).waitLock;
    const bool is_already_copied = queue_positions_[proc_number] != 0;
    if (lock == nullptr || is_already_copied || guess_partition(lock) != partition) continue;
    if (has_proclock_in_partition(proc_number, lock, partition)) copy_lock(*lock);
  }
}

void LockQueues::copy_lock(const LOCK& lock) {
  uint32_t queue_position = 0;
  for_each_in_list<PGPROC>(lock.waitProcs, kWaitQueueLinkOffset, [&](const PGPROC& proc) {
    ++queue_position;
    queue_positions_[proc_number_of(&proc)] = queue_position;
  });

  const size_t proclocks_begin = proclocks_.size();
  const size_t waiters_begin = waiters_.size();
  const LOCKMASK* conflict_table = GetLocksMethodTable(&lock)->conflictTab;
  for_each_in_list<PROCLOCK>(lock.procLocks, offsetof(PROCLOCK, lockLink), [&](const PROCLOCK& proclock) {
    ProcLockCopy copy{};
    copy.leader = proc_number_of(proclock.groupLeader);
    copy.leader_pid = proclock.groupLeader->pid;
    copy.local_transaction_id = local_transaction_id(*proclock.groupLeader);
    copy.held_modes = proclock.holdMask;

    PGPROC* proc = proclock.tag.myProc;
    if (proc->waitLock == &lock) {
      Waiter waiter{};
      waiter.leader = copy.leader;
      waiter.proc_number = proc_number_of(proc);
      waiter.wait_start = static_cast<Timestamp>(pg_atomic_read_u64(&proc->waitStart));
      waiter.tag = lock.tag;
      waiter.mode = proc->waitLockMode;
      waiter.conflicting_modes = conflict_table[waiter.mode];
      waiter.queue_position = queue_positions_[waiter.proc_number];
      waiter.proclocks_begin = proclocks_begin;
      waiters_.push_back(waiter);

      copy.awaited_mode = LOCKBIT_ON(waiter.mode);
      copy.queue_position = waiter.queue_position;
    }
    proclocks_.push_back(copy);
  });
  for (size_t i = waiters_begin; i < waiters_.size(); ++i) waiters_[i].proclocks_end = proclocks_.size();
}

void LockQueues::copy_tuple_locks(uint32_t partition) {
  for (const uint32_t proc_number : transaction_waiters_) {
    for_each_proclock(ProcGlobal->allProcs[proc_number], partition, [&](const PROCLOCK& proclock) {
      const LOCKTAG& tag = proclock.tag.myLock->tag;
      if (proclock.holdMask != 0 && tag.locktag_type == LOCKTAG_TUPLE) tuple_locks_[proc_number] = tag;
    });
  }
}

// ---- Reading the copy ----

Span<LockQueues::Waiter> LockQueues::waiters_in_group_of(uint32_t proc_number) const {
  const uint32_t leader = lock_group_leader_of(proc_number);
  const Waiter* first = std::partition_point(waiters_.begin(), waiters_.end(),
                                             [&](const Waiter& waiter) { return waiter.leader < leader; });
  const Waiter* end = first;
  while (end != waiters_.end() && end->leader == leader) ++end;
  return {first, end};
}

bool LockQueues::find_blockers(uint32_t proc_number, int32_t pid, Vector<Blocker>& blockers) const {
  blockers.resize(0);
  const Span<Waiter> group_waiters = waiters_in_group_of(proc_number);
  if (group_waiters.empty() || proc_at(proc_number).pid != pid) return false;

  for (const Waiter& waiter : group_waiters) {
    for (size_t i = waiter.proclocks_begin; i < waiter.proclocks_end; ++i) {
      const ProcLockCopy& other = proclocks_[i];
      if (other.leader == waiter.leader) continue;  // a lock group does not block itself
      const bool holds_conflicting_mode = (other.held_modes & waiter.conflicting_modes) != 0;
      const bool awaits_conflicting_mode = (other.awaited_mode & waiter.conflicting_modes) != 0;
      const bool is_ahead_in_queue = other.queue_position < waiter.queue_position;
      if (holds_conflicting_mode || (awaits_conflicting_mode && is_ahead_in_queue))
        blockers.push_back({other.leader_pid, other.leader, other.local_transaction_id});
    }
  }
  return true;
}

const LockQueues::Waiter* LockQueues::waiter_for(uint32_t proc_number) const {
  const Span<Waiter> group_waiters = waiters_in_group_of(proc_number);
  for (const Waiter& member : group_waiters) {
    if (member.proc_number == proc_number) return &member;
  }
  return group_waiters.empty() ? nullptr : group_waiters.begin();
}

std::optional<Timestamp> LockQueues::wait_start_of(uint32_t proc_number) const {
  const Waiter* waiter = waiter_for(proc_number);
  if (waiter == nullptr) return std::nullopt;
  return waiter->wait_start;
}

WaitTarget LockQueues::wait_target_of(uint32_t proc_number) const {
  WaitTarget target = unknown_wait_target(kLockWait);
  const Waiter* waiter = waiter_for(proc_number);
  if (waiter == nullptr) return target;

  const LOCKTAG& tag = waiter->tag;
  target.lock_type = tag.locktag_type;
  target.mode_number = static_cast<uint16_t>(waiter->mode);
  target.mode.assign(GetLockmodeName(tag.locktag_lockmethodid, waiter->mode));
  target.lock_tag_fields = {tag.locktag_field1, tag.locktag_field2, tag.locktag_field3, tag.locktag_field4};

  const LOCKTAG& tuple_lock = tuple_locks_[waiter->proc_number];
  const bool waits_for_row =
      tag.locktag_type == LOCKTAG_TRANSACTION && tuple_lock.locktag_type == LOCKTAG_TUPLE;
  set_locked_object(target, waits_for_row ? tuple_lock : tag, waiter->proc_number);
  return target;
}

}  // namespace fastpaths
