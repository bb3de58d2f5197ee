// The blocker finder is our background worker that finds which process blocks which, and publishes that on
// the board (our shared memory segment). The collector, our permanent worker, starts it when there is a long
// wait, which is a wait of at least a second. This file has the scan, the main loop, and the collector's task
// that starts the worker.
#include "blocking/server/blocker_finder.h"

#include "blocking/blocked_counter.h"
#include "blocking/server/pin_holders.h"
#include "blocking/server/relation_naming.h"
#include "extension/core/globals.h"
#include "extension/core/task.h"
#include "extension/core/workers.h"
#include "pg/lock_queues.h"
#include "pg/waits.h"

namespace fastpaths {
namespace {

using namespace std::chrono_literals;

// The blocker finder exits after this many scans in a row have found no long wait.
constexpr int kIdleScansBeforeExit = 5;

constexpr int64_t kScanIntervalMicros = kLongWaitTime;

// One scan of all blocked processes. Its results are published together at the end, so that a reader normally
// finds the name of a relation as soon as it finds the report.
class BlockerScan {
 public:
  BlockerScan() {
    read_waits(board, waits_);
    for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
      const Wait& wait = waits_[proc_number];
      if (wait.kind != kNoWait && wait.since != 0) waiters_.push_back(proc_number);
    }
    waiters_.sort([&](uint32_t a, uint32_t b) { return waits_[a].since < waits_[b].since; });
  }

  bool has_long_wait() const { return !waiters_.empty() && is_long_wait(waits_[waiters_[0]], now_); }

  void find_blockers() {
    const size_t process_count = prepared_xacts_proc_number() + 1;
    auto* counter_memory = allocate<uint64_t>(BlockedCounter::memory_words(process_count, waiters_.size()));
    BlockedCounter counter(process_count, waiters_.data(), waiters_.size(), counter_memory);

    const LockQueues queues(LockQueues::kWithContendedRows);
    for (size_t i = 0; i < waiters_.size() && ShutdownRequestPending == 0; ++i) {
      const Wait& wait = waits_[waiters_[i]];
      if (wait.kind == kLockWait) examine_lock_wait(i, queues, counter);
      if (wait.kind == kRecoveryWait && is_long_wait(wait, now_)) examine_recovery_wait(waiters_[i]);
    }

    // Relation names are looked up before the pin holders, because the lookup also turns a buffer's filenode
    // into an OID. find_pin_holders() needs that OID to ask only the backends that have the relation locked.
    Vector<PinWait> pin_waits = find_pin_waits(waits_, now_);
    for (const PinWait& pin_wait : pin_waits) request_name(pin_wait.report);
    find_relation_names(name_requests_);
    find_pin_holders(pin_waits);
    for (const PinWait& pin_wait : pin_waits) add_pin_wait(pin_wait, counter);

    counter.count(blocked_counts_);
  }

  void publish() const {
    for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
      const BlockedCount blocked{proc_at(proc_number).pid, blocked_counts_[proc_number]};
      Seqlock<BlockedCount>& published = board.backend_entry(proc_number).blocked_count;
      const bool remains_zero = blocked.count == 0 && published.get().count == 0;
      if (remains_zero) continue;
      published.store(blocked);
    }
    board.global_state().blocked_by_prepared.set(blocked_counts_[prepared_xacts_proc_number()]);
    for (const auto& [proc_number, report] : reports_)
      board.backend_entry(proc_number).blocker_report.store(report);
  }

 private:
  struct ProcessReport {
    uint32_t proc_number;
    BlockerReport report;
  };

  // The BlockedCounter treats all prepared transactions together as one extra process, which has this number.
  uint32_t prepared_xacts_proc_number() const { return proc_count_; }

  void examine_lock_wait(size_t waiter_index, const LockQueues& queues, BlockedCounter& counter) {
    const uint32_t proc_number = waiters_[waiter_index];
    const Wait& wait = waits_[proc_number];
    if (!queues.find_blockers(proc_number, wait.pid, blockers_)) return;

    BlockerReport report = empty_blocker_report(wait, now_);
    report.target = queues.wait_target_of(proc_number);
    for (const LockQueues::Blocker& blocker : blockers_) {
      report.add(blocker.pid, /*is_holder=*/true);
      const bool is_prepared_xact = blocker.proc_number >= proc_count_;
      counter.add_direct_blocker(waiter_index,
                                 is_prepared_xact ? prepared_xacts_proc_number() : blocker.proc_number);
    }
    reports_.push_back({proc_number, report});
    request_name(report);
  }

  // The startup process does not publish which snapshots it waits for, nor in which database. So every
  // backend that has a snapshot is reported as a candidate, which is a process that may be a blocker.
  void examine_recovery_wait(uint32_t proc_number) {
    BlockerReport report = empty_blocker_report(waits_[proc_number], now_);
    for (const int32_t pid : find_snapshot_holders()) report.add(pid, /*is_holder=*/false);
    reports_.push_back({proc_number, report});
  }

  // Only the backends that have confirmed their pin count as blockers. The candidates do not.
  void add_pin_wait(const PinWait& pin_wait, BlockedCounter& counter) {
    const uint32_t waiter = pin_wait.awaited_buffer.waiter;
    reports_.push_back({waiter, pin_wait.report});

    const size_t waiter_index = std::find(waiters_.begin(), waiters_.end(), waiter) - waiters_.begin();
    const int32_t* const holders_begin = pin_wait.report.pids.data();
    const int32_t* const holders_end = holders_begin + pin_wait.report.listed_holder_count();
    for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
      const int32_t pid = proc_at(proc_number).pid;
      const bool is_holder = std::find(holders_begin, holders_end, pid) != holders_end;
      if (is_holder) counter.add_direct_blocker(waiter_index, proc_number);
    }
  }

  void request_name(const BlockerReport& report) {
    if (report.target.relation) name_requests_.push_back({report.target.relation, report.target_since});
  }

  const uint32_t proc_count_ = board.sizes().backend_entries;
  const Timestamp now_ = GetCurrentTimestamp();

  // These two arrays are indexed by PGPROC number.
  Wait* const waits_ = allocate<Wait>(proc_count_);
  uint32_t* const blocked_counts_ = allocate<uint32_t>(prepared_xacts_proc_number() + 1);

  Vector<uint32_t> waiters_;              // the PGPROC numbers of the blocked processes, longest wait first
  Vector<LockQueues::Blocker> blockers_;  // reused for each lock wait
  Vector<ProcessReport> reports_;
  Vector<NameRequest> name_requests_;
};

// Sleeps for the whole time, even if a configuration reload sets the latch. Returns false if the worker has
// been asked to exit.
bool sleep_until_next_scan() {
  const int64_t next_scan = monotonic_now() + kScanIntervalMicros;
  while (monotonic_now() < next_scan) {
    if (!worker_sleep(std::chrono::microseconds(next_scan - monotonic_now()))) return false;
  }
  return ShutdownRequestPending == 0;
}

void on_blocker_finder_exit(int /*code*/, Datum /*unused*/) {
  // Withdraw the question to the backends about their buffer pins.
  board.global_state().pin_question.store({});
  board.global_state().blocker_finder_pid = 0;
}

// ---- Starting the blocker finder, in the collector ----

WorkerHandle blocker_finder;
Timestamp last_start_attempt;

bool any_process_has_long_wait(const CollectorCycle& cycle) {
  return std::any_of(cycle.waits, cycle.waits + board.sizes().backend_entries,
                     [&](const Wait& wait) { return is_long_wait(wait, cycle.now); });
}

void start_blocker_finder_if_needed(CollectorCycle& cycle) {
  GlobalState& global = board.global_state();
  const bool is_running = global.blocker_finder_pid != 0;
  if (is_running || !any_process_has_long_wait(cycle)) {
    global.finder_lacks_worker_slot.set(0);
    return;
  }

  // Try at most once a second. abs() is needed because the system clock may have been set back.
  const bool has_tried_recently = std::abs(cycle.now - last_start_attempt) < kLongWaitTime;
  // A blocker finder that is still starting up is alive, but has not set blocker_finder_pid yet.
  if (has_tried_recently || blocker_finder.is_alive()) return;
  last_start_attempt = cycle.now;
  const bool got_worker_slot = blocker_finder.start(WorkerType::kBlockerFinder);
  global.finder_lacks_worker_slot.set(got_worker_slot ? 0 : 1);
}

}  // namespace

extern const Task kStartBlockerFinderTask{"start the blocker finder", /*period=*/100ms, /*budget=*/10ms,
                                          start_blocker_finder_if_needed};

void blocker_finder_main() {
  // Only one blocker finder may run. A restarted collector can start a second one, because it has no handle
  // for the one that the previous collector started.
  int32_t expected_pid = 0;
  const bool is_only_finder =
      board.global_state().blocker_finder_pid.compare_exchange_strong(expected_pid, MyProcPid);
  if (!is_only_finder) return;
  before_shmem_exit(on_blocker_finder_exit, /*arg=*/0);

  int idle_scans = 0;
  do {
    MemoryContextReset(CurrentMemoryContext);
    BlockerScan scan;
    idle_scans = scan.has_long_wait() ? 0 : idle_scans + 1;
    scan.find_blockers();
    scan.publish();
  } while (idle_scans < kIdleScansBeforeExit && sleep_until_next_scan());
}

}  // namespace fastpaths
