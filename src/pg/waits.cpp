// Turns the wait event, waitLock and syncRepState of each PGPROC into a Wait.
#include "pg/waits.h"

namespace fastpaths {
namespace {

// pgstat_get_wait_event() raises an error for a custom wait event that has not been registered, and that
// would end the collector (our sampling background worker). Such an event is named "Extension" instead, as
// every custom event is before PostgreSQL 17.
const char* wait_event_name(uint32 wait_event_info) {
  static uint32 registered_count;
  if ((wait_event_info & kWaitEventClassMask) == PG_WAIT_EXTENSION) {
    const uint32 event_id = wait_event_info & ~kWaitEventClassMask;
    if (event_id > registered_count) registered_count = count_custom_wait_events();
    if (event_id > registered_count) return "Extension";
  }
  return pgstat_get_wait_event(wait_event_info);
}

// Returns the time when the collector first saw this wait, or zero if the collector has not seen it yet.
// `entry` is the process's part of the board (our shared memory segment).
Timestamp first_seen_by_collector(const BackendEntry& entry, const Wait& wait) {
  const Wait stored = entry.wait.get();
  const bool is_same_wait =
      stored.pid == wait.pid && stored.kind == wait.kind && stored.title_seq == wait.title_seq;
  return is_same_wait ? stored.since : 0;
}

// If the process is waiting for synchronous replication, this sets wait.title_suffix to what the server
// appends to the process title.
void set_suffix_if_in_sync_rep(const volatile PGPROC& proc, Wait& wait) {
  const XLogRecPtr lsn = proc.waitLSN;
  if (proc.syncRepState != SYNC_REP_WAITING) return;
  snprintf(wait.title_suffix.bytes.data(), wait.title_suffix.bytes.size(), kSyncRepTitleFormat,
           static_cast<uint32>(lsn >> 32), static_cast<uint32>(lsn));
}

// Reads the wait of one process, without regard to its lock group.
Wait read_process_wait(const Board& board, uint32_t proc_number) {
  volatile PGPROC& proc = ProcGlobal->allProcs[proc_number];
  Wait wait{};
  if (is_in_use(proc)) wait.pid = proc.pid;
  if (wait.pid == 0) return wait;
  wait.title_seq = board.titles(proc_number).head();

  const uint32 event = proc.wait_event_info;
  if (event != 0) {
    wait.event_type.assign(pgstat_get_wait_event_type(event));
    wait.event.assign(wait_event_name(event));
  }

  if (proc.waitLock != nullptr) {
    wait.kind = kLockWait;
    wait.since = static_cast<Timestamp>(pg_atomic_read_u64(&proc.waitStart));
    wait.title_suffix.assign("waiting");
  } else if (event == kBufferPinWaitEvent || event == WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT) {
    wait.kind = event == kBufferPinWaitEvent ? kPinWait : kRecoveryWait;
    wait.since = first_seen_by_collector(board.backend_entry(proc_number), wait);
  } else {
    set_suffix_if_in_sync_rep(proc, wait);
  }
  return wait;
}

// If `from` is a lock wait, this marks `to` as waiting since the same time. `to` belongs to another member of
// the lock group, and is left unchanged if that member is already blocked.
void propagate_lock_wait(const Wait& from, Wait& to) {
  if (from.kind != kLockWait || to.kind != kNoWait || to.pid == 0) return;
  to.kind = kLockWait;
  to.since = from.since;
}

}  // namespace

void prefetch_wait(uint32_t proc_number) {
  const PGPROC& proc = ProcGlobal->allProcs[proc_number];
  prefetch(proc.procLatch);
  prefetch(proc.pid);
  prefetch(proc.waitStart);
  prefetch(proc.wait_event_info);
}

void read_waits(const Board& board, Wait* waits) {
  const uint32_t count = board.sizes().backend_entries;
  for (uint32_t i = 0; i < count; ++i) {
    const uint32_t upcoming = i + kPrefetchDistance;
    if (upcoming < count) {
      prefetch_wait(upcoming);
      prefetch(board.backend_entry(upcoming).newest_title_seq);
    }
    waits[i] = read_process_wait(board, i);
  }

  // Lock waits are propagated from the members of each lock group to the leader, and then from the leader to
  // all members.
  for (uint32_t i = 0; i < count; ++i) {
    if (waits[i].kind == kLockWait) propagate_lock_wait(waits[i], waits[lock_group_leader_of(i)]);
  }
  for (uint32_t i = 0; i < count; ++i) {
    if (waits[i].pid != 0) propagate_lock_wait(waits[lock_group_leader_of(i)], waits[i]);
  }
}

bool read_title_and_wait(const Board& board, uint32_t proc_number, const BackendIdentity& identity,
                         Title& title, Wait& wait) {
  constexpr int kMaxAttempts = 8;
  const Ring<Title> titles = board.titles(proc_number);
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    const uint64_t title_seq = titles.head();
    // The ring can still hold the titles of an earlier process that used this PGPROC.
    const bool has_title = title_seq >= identity.first_title_seq;
    if (has_title && !titles.read_newest(title)) return false;
    const Wait current_wait = read_process_wait(board, proc_number);
    read_barrier();
    if (titles.head() != title_seq) continue;  // the title has changed meanwhile

    // `wait` may be a lock wait that read_waits() propagated from another member of the lock group, and
    // current_wait would not show that. So if `wait` says that the process is blocked, it is replaced only
    // when the title has changed.
    const bool keeps_earlier_wait = wait.kind != kNoWait && wait.title_seq == title_seq;
    if (!keeps_earlier_wait) wait = current_wait;
    return wait.pid == identity.pid && current_wait.pid == identity.pid;
  }
  return false;
}

WaitTarget unknown_wait_target(uint32_t kind) {
  WaitTarget target{};
  target.kind = kind;
  target.block = kUnknown;
  return target;
}

BlockerReport empty_blocker_report(const Wait& wait, Timestamp now) {
  // If a wait seems to start well in the future, the system clock has been set back since the wait began.
  // Then only target_since, the start time that users see, is corrected. wait_since must stay equal to
  // Wait::since, because readers match a report to its wait by that value.
  // In the first moment of a wait, its start time is still zero.
  const bool has_no_usable_start = wait.since > now + kLongWaitTime || wait.since == 0;
  BlockerReport report{};
  report.pid = wait.pid;
  report.wait_since = wait.since;
  report.target_since = has_no_usable_start ? now : wait.since;
  report.found_at = now;
  report.target = unknown_wait_target(wait.kind);
  return report;
}

Vector<int32_t> find_snapshot_holders() {
  struct SnapshotHolder {
    uint32_t xmin_age;
    int32_t pid;
  };

  // Transaction ids wrap around, so the xmins are compared by their distance from a reference id. That id
  // lies far in the future, so that it is newer than every xmin, even that of a snapshot taken during the
  // loop.
  constexpr uint32_t kFarAhead = 1U << 30;
  const TransactionId reference_xid = XidFromFullTransactionId(ReadNextFullTransactionId()) + kFarAhead;

  Vector<SnapshotHolder> holders;
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    const volatile PGPROC& proc = proc_at(proc_number);
    const TransactionId xmin = proc.xmin;
    const int32_t pid = proc.pid;
    if (pid != 0 && TransactionIdIsValid(xmin) && OidIsValid(proc.databaseId))
      holders.push_back({reference_xid - xmin, pid});
  }
  holders.sort([](const SnapshotHolder& a, const SnapshotHolder& b) {
    if (a.xmin_age != b.xmin_age) return a.xmin_age > b.xmin_age;
    return a.pid < b.pid;
  });

  Vector<int32_t> pids;
  for (const SnapshotHolder& holder : holders) pids.push_back(holder.pid);
  return pids;
}

}  // namespace fastpaths
