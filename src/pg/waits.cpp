// See waits.h.
#include "pg/waits.h"

namespace fastpaths {
namespace {

Wait read_own_wait(const Board& board, uint32_t slot) {
  volatile PGPROC* proc = &ProcGlobal->allProcs[slot];
  Wait wait{};
  // A process that exits gives up its latch, but not every version clears its pid.
  wait.pid = proc->procLatch.owner_pid != 0 ? proc->pid : 0;
  if (wait.pid == 0) return wait;
  wait.title_seq = board.titles(slot).head();

  const uint32 event = proc->wait_event_info;
  if (event != 0) {
    wait.event_type.assign(pgstat_get_wait_event_type(event));
    wait.event.assign(pgstat_get_wait_event(event));
  }
  if (proc->waitLock != nullptr) {
    wait.kind = kLockWait;
    wait.since = static_cast<Timestamp>(pg_atomic_read_u64(&proc->waitStart));
    wait.suffix.assign("waiting");
  } else if (event == kWaitForPins || event == WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT) {
    wait.kind = event == kWaitForPins ? kPinWait : kRecoveryWait;
    const Wait seen = board.slot(slot).wait.get();
    if (seen.pid == wait.pid && seen.kind == wait.kind && seen.title_seq == wait.title_seq)
      wait.since = seen.since;
  } else if (const XLogRecPtr lsn = proc->waitLSN; proc->syncRepState == SYNC_REP_WAITING) {
    snprintf(wait.suffix.bytes.data(), wait.suffix.bytes.size(), kWaitingForStandby,
             static_cast<uint32>(lsn >> 32), static_cast<uint32>(lsn));
  }
  return wait;
}

void prefetch_wait(const Board& board, uint32_t slot) {
  const PGPROC& proc = ProcGlobal->allProcs[slot];
  prefetch(proc.procLatch, offsetof(PGPROC, myProcLocks) - offsetof(PGPROC, procLatch));
  prefetch(proc.wait_event_info);
  prefetch(proc.lockGroupLeader);
  prefetch(board.slot(slot).title_head);
}

// The slot itself, outside a parallel group.
uint32_t leader_of(uint32_t slot) {
  const PGPROC* leader = proc_in(slot).lockGroupLeader;
  return leader != nullptr ? slot_index(leader) : slot;
}

void share_lock_wait(const Wait& from, Wait& to) {
  if (from.kind != kLockWait || to.kind != kNoWait || to.pid == 0) return;
  to.kind = kLockWait;
  to.since = from.since;
}

}  // namespace

void read_waits(const Board& board, Wait* waits) {
  const uint32_t slots = board.sizes().slots;
  for_each_fetched(
      slots, [&](uint32_t slot) { prefetch_wait(board, slot); },
      [&](uint32_t slot) { waits[slot] = read_own_wait(board, slot); });
  // pg_blocking_pids() treats a parallel group as one process.
  for (uint32_t slot = 0; slot < slots; ++slot)
    if (waits[slot].kind == kLockWait) share_lock_wait(waits[slot], waits[leader_of(slot)]);
  for (uint32_t slot = 0; slot < slots; ++slot)
    if (waits[slot].pid != 0) share_lock_wait(waits[leader_of(slot)], waits[slot]);
}

bool read_together(const Board& board, uint32_t slot, const Owner& owner, Title& title, Wait& wait) {
  constexpr int kTries = 8;
  const Ring<Title> titles = board.titles(slot);
  for (int i = 0; i < kTries; ++i) {
    const uint64_t head = titles.head();
    if (head >= owner.first_title && !titles.read_newest(title)) return false;
    const Wait later = read_own_wait(board, slot);
    read_barrier();
    if (titles.head() != head) continue;
    if (wait.kind == kNoWait || wait.title_seq != head) wait = later;
    return wait.pid == owner.pid && later.pid == owner.pid;
  }
  return false;
}

Holdup holdup_of(const Wait& wait, Timestamp now) {
  Holdup holdup{};
  holdup.pid = wait.pid;
  holdup.wait_since = wait.since;
  const bool predates_clock_step = now != 0 && wait.since > now + kLongWait;
  holdup.since = predates_clock_step ? now : wait.since;
  holdup.found_at = now;
  holdup.awaited.kind = wait.kind;
  holdup.awaited.block = kUnknown;
  return holdup;
}

Vector<int32_t> snapshot_holders() {
  struct Holder {
    uint32_t age;
    int32_t pid;
  };
  Vector<Holder> holders;
  // Far enough ahead that no xmin lies beyond it.
  const TransactionId horizon = XidFromFullTransactionId(ReadNextFullTransactionId()) + (1U << 30);
  for (uint32_t slot = 0; slot < slot_count(); ++slot) {
    const TransactionId xmin = proc_in(slot).xmin;
    const int32_t pid = proc_in(slot).pid;
    if (pid != 0 && TransactionIdIsValid(xmin) && OidIsValid(proc_in(slot).databaseId))
      holders.push_back({horizon - xmin, pid});
  }
  holders.sort(
      [](const Holder& a, const Holder& b) { return std::pair(b.age, a.pid) < std::pair(a.age, b.pid); });
  Vector<int32_t> pids;
  for (const Holder& holder : holders) pids.push_back(holder.pid);
  return pids;
}

}  // namespace fastpaths
