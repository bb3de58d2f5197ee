// See waits.h.
#include "pg/waits.h"

namespace fastpaths {
namespace {

// pgstat_get_wait_event() raises an error for a custom wait event that has not been registered, and that
// would end the collector. Such an event is named "Extension" instead, as every custom event is before
// PostgreSQL 17.
const char* wait_event_name(uint32 wait_event_info) {
  constexpr uint32 kClassMask = 0xFF000000;
  static uint32 registered_count;
  if ((wait_event_info & kClassMask) == PG_WAIT_EXTENSION) {
    const uint32 event_id = wait_event_info & ~kClassMask;
    if (event_id > registered_count) registered_count = count_custom_wait_events();
    if (event_id > registered_count) return "Extension";
  }
  return pgstat_get_wait_event(wait_event_info);
}

Wait read_own_wait(const Board& board, uint32_t proc_number) {
  volatile PGPROC* proc = &ProcGlobal->allProcs[proc_number];
  Wait wait{};
  // A process that exits gives up its latch, but not every version clears its pid.
  wait.pid = proc->procLatch.owner_pid != 0 ? proc->pid : 0;
  if (wait.pid == 0) return wait;
  wait.title_seq = board.titles(proc_number).head();

  const uint32 event = proc->wait_event_info;
  if (event != 0) {
    wait.event_type.assign(pgstat_get_wait_event_type(event));
    wait.event.assign(wait_event_name(event));
  }
  if (proc->waitLock != nullptr) {
    wait.kind = kLockWait;
    wait.since = static_cast<Timestamp>(pg_atomic_read_u64(&proc->waitStart));
    wait.suffix.assign("waiting");
  } else if (event == kWaitForPins || event == WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT) {
    wait.kind = event == kWaitForPins ? kPinWait : kRecoveryWait;
    const Wait seen = board.backend_entry(proc_number).wait.get();
    if (seen.pid == wait.pid && seen.kind == wait.kind && seen.title_seq == wait.title_seq)
      wait.since = seen.since;
  } else if (const XLogRecPtr lsn = proc->waitLSN; proc->syncRepState == SYNC_REP_WAITING) {
    snprintf(wait.suffix.bytes.data(), wait.suffix.bytes.size(), kWaitingForStandby,
             static_cast<uint32>(lsn >> 32), static_cast<uint32>(lsn));
  }
  return wait;
}

// The slot itself, outside a parallel group.
uint32_t leader_of(uint32_t proc_number) {
  const PGPROC* leader = proc_at(proc_number).lockGroupLeader;
  return leader != nullptr ? proc_number_of(leader) : proc_number;
}

void share_lock_wait(const Wait& from, Wait& to) {
  if (from.kind != kLockWait || to.kind != kNoWait || to.pid == 0) return;
  to.kind = kLockWait;
  to.since = from.since;
}

}  // namespace

void read_waits(const Board& board, Wait* waits) {
  const uint32_t slots = board.sizes().backend_entries;
  for (uint32_t proc_number = 0; proc_number < slots; ++proc_number)
    waits[proc_number] = read_own_wait(board, proc_number);
  // pg_blocking_pids() treats a parallel group as one process.
  for (uint32_t proc_number = 0; proc_number < slots; ++proc_number)
    if (waits[proc_number].kind == kLockWait)
      share_lock_wait(waits[proc_number], waits[leader_of(proc_number)]);
  for (uint32_t proc_number = 0; proc_number < slots; ++proc_number)
    if (waits[proc_number].pid != 0) share_lock_wait(waits[leader_of(proc_number)], waits[proc_number]);
}

bool read_title_and_wait(const Board& board, uint32_t proc_number, const BackendIdentity& owner, Title& title,
                         Wait& wait) {
  constexpr int kTries = 8;
  const Ring<Title> titles = board.titles(proc_number);
  for (int i = 0; i < kTries; ++i) {
    const uint64_t head = titles.head();
    if (head >= owner.first_title && !titles.read_newest(title)) return false;
    const Wait later = read_own_wait(board, proc_number);
    read_barrier();
    if (titles.head() != head) continue;
    if (wait.kind == kNoWait || wait.title_seq != head) wait = later;
    return wait.pid == owner.pid && later.pid == owner.pid;
  }
  return false;
}

BlockerReport empty_blocker_report(const Wait& wait, Timestamp now) {
  BlockerReport blocker_report{};
  blocker_report.pid = wait.pid;
  blocker_report.wait_since = wait.since;
  const bool predates_clock_step = now != 0 && wait.since > now + kLongWaitTime;
  blocker_report.since = predates_clock_step ? now : wait.since;
  blocker_report.found_at = now;
  blocker_report.awaited.kind = wait.kind;
  blocker_report.awaited.block = kUnknown;
  return blocker_report;
}

Vector<int32_t> snapshot_holders() {
  struct Holder {
    uint32_t age;
    int32_t pid;
  };
  Vector<Holder> holders;
  // Far enough ahead that no xmin lies beyond it.
  const TransactionId horizon = XidFromFullTransactionId(ReadNextFullTransactionId()) + (1U << 30);
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    const TransactionId xmin = proc_at(proc_number).xmin;
    const int32_t pid = proc_at(proc_number).pid;
    if (pid != 0 && TransactionIdIsValid(xmin) && OidIsValid(proc_at(proc_number).databaseId))
      holders.push_back({horizon - xmin, pid});
  }
  holders.sort(
      [](const Holder& a, const Holder& b) { return std::pair(b.age, a.pid) < std::pair(a.age, b.pid); });
  Vector<int32_t> pids;
  for (const Holder& holder : holders) pids.push_back(holder.pid);
  return pids;
}

}  // namespace fastpaths
