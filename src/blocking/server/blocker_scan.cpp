// Finds the blockers of all waits for heavyweight locks, buffer pins and old snapshots, and publishes them on
// the board (our shared memory segment).
#include "blocking/server/blocker_scan.h"

#include "blocking/server/pin_holders.h"
#include "extension/core/globals.h"
#include "pg/waits.h"
#include "titles/processes.h"

namespace fastpaths {
namespace {

// Finding the holders of a pin signals other processes, so it is done only for long waits, and only once a
// second.
bool is_time_to_examine_pins() {
  static int64_t next_time;
  if (monotonic_now() < next_time) return false;
  next_time = monotonic_now() + kLongWaitTime;
  return true;
}

}  // namespace

BlockerScan::BlockerScan() {
  read_waits(board, waits_);
  const LockQueues queues(LockQueues::kWithContendedRows);
  list_waiters(queues);
  for (size_t i = 0; i < waiting_processes_.size() && ShutdownRequestPending == 0; ++i) {
    const uint32_t kind = waits_[waiting_processes_[i]].kind;
    if (kind == kLockWait) examine_lock_wait(i, queues);
    if (kind == kRecoveryWait) examine_recovery_wait(waiters_[i]);
  }
}

// The copy of the queues decides which processes wait for a lock. If a process that has just joined a queue
// were missing from the waiters, it would be taken for a root blocker.
void BlockerScan::list_waiters(const LockQueues& queues) {
  for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
    Wait& wait = waits_[proc_number];
    if (const std::optional<Timestamp> wait_start = queues.wait_start_of(proc_number)) {
      wait.pid = proc_at(proc_number).pid;
      wait.kind = kLockWait;
      wait.since = *wait_start;
    } else if (wait.kind == kLockWait) {
      wait.kind = kNoWait;
    }
    if (wait.kind != kNoWait) waiting_processes_.push_back(proc_number);
  }
  const auto start_of = [&](uint32_t proc_number) {
    return waits_[proc_number].since != 0 ? waits_[proc_number].since : now_;
  };
  waiting_processes_.sort([&](uint32_t a, uint32_t b) { return start_of(a) < start_of(b); });

  const size_t count = waiting_processes_.size();
  auto* graph_memory = allocate<uint64_t>(WaitGraph::memory_words(process_count_, count));
  graph_ =
      new (allocate<WaitGraph>(1)) WaitGraph(process_count_, waiting_processes_.data(), count, graph_memory);
  waiters_ = allocate<Waiter>(count);
  for (size_t i = 0; i < count; ++i) {
    const uint32_t proc_number = waiting_processes_[i];
    waiters_[i].proc_number = proc_number;
    waiters_[i].waits_itself = waits_[proc_number].kind != kLockWait || queues.waits_itself(proc_number);
    waiters_[i].report = empty_blocker_report(waits_[proc_number], now_);
  }
}

void BlockerScan::examine_lock_wait(size_t index, const LockQueues& queues) {
  Waiter& waiter = waiters_[index];
  if (!queues.find_blockers(waiter.proc_number, waiter.report.pid, blockers_)) return;
  waiter.has_report = true;
  waiter.is_report_new = true;
  waiter.report.target = queues.wait_target_of(waiter.proc_number);
  for (const LockQueues::Blocker& blocker : blockers_) {
    waiter.report.add(blocker.pid, /*is_holder=*/true);
    graph_->add_direct_blocker(index, blocker.proc_number);
    is_lock_blocker_[blocker.proc_number] = true;
    lock_blockers_[blocker.proc_number] = blocker;
  }
  request_name(waiter.report);
}

// The startup process does not publish which snapshots it waits for, nor in which database. So every backend
// that has a snapshot is reported as a candidate, which is a process that may be a blocker.
void BlockerScan::examine_recovery_wait(Waiter& waiter) const {
  waiter.has_report = true;
  waiter.is_report_new = true;
  for (const int32_t pid : find_snapshot_holders()) waiter.report.add(pid, /*is_holder=*/false);
}

void BlockerScan::request_name(const BlockerReport& report) {
  if (!report.target.relation) return;
  NameRequest request{report.target.relation, report.target_since, is_about_short_wait(report)};
  if (request.is_short_wait)
    request.wait_since = RelationNames::start_for_short_wait(request.wait_since, /*is_for_lookup=*/true);
  name_requests_.push_back(request);
}

void BlockerScan::examine_pin_waits() {
  const bool has_long_pin_wait = std::any_of(waits_, waits_ + proc_count_, [&](const Wait& wait) {
    return wait.kind == kPinWait && is_long_wait(wait, now_);
  });
  Vector<PinWait> pin_waits;
  if (has_long_pin_wait && is_time_to_examine_pins()) pin_waits = find_pin_waits(waits_, now_);

  // Relation names are looked up before the pin holders, because the lookup also turns a buffer's filenode
  // into an OID. find_pin_holders() needs that OID to ask only the backends that have the relation locked.
  for (const PinWait& pin_wait : pin_waits) request_name(pin_wait.report);
  find_relation_names(name_requests_);
  find_pin_holders(pin_waits);
  for (const PinWait& pin_wait : pin_waits) {
    const uint32_t* position =
        std::find(waiting_processes_.begin(), waiting_processes_.end(), pin_wait.awaited_buffer.waiter);
    Waiter& waiter = waiters_[position - waiting_processes_.begin()];
    waiter.report = pin_wait.report;
    waiter.has_report = true;
    waiter.is_report_new = true;
  }
}

void BlockerScan::find_names_and_pin_holders() {
  examine_pin_waits();
  for (size_t i = 0; i < waiting_processes_.size(); ++i) {
    Waiter& waiter = waiters_[i];
    const Wait& wait = waits_[waiter.proc_number];
    if (wait.kind != kPinWait) continue;
    // Between two examinations, the previous report on the same wait still holds.
    BlockerReport previous;
    if (!waiter.has_report && load_blocker_report(board, waiter.proc_number, wait, previous)) {
      waiter.report = previous;
      waiter.has_report = true;
    }
    // Only the backends that have confirmed their pin count as blockers. The candidates do not.
    for (size_t holder = 0; holder < waiter.report.listed_holder_count(); ++holder) {
      const std::optional<uint32_t> proc_number = find_proc_number(waiter.report.pids[holder]);
      if (proc_number) graph_->add_direct_blocker(i, *proc_number);
    }
  }

  graph_->count(blocked_counts_);
  Vector<uint32_t> prepared_blockers;
  for (uint32_t process = proc_count_; process < process_count_; ++process) {
    if (blocked_counts_[process] != 0) prepared_blockers.push_back(process);
  }
  for (size_t i = 0; i < waiting_processes_.size(); ++i) {
    const auto blocks_waiter = [&](uint32_t process) { return graph_->is_blocked_by(i, process); };
    if (std::any_of(prepared_blockers.begin(), prepared_blockers.end(), blocks_waiter))
      ++blocked_by_prepared_;
  }
}

std::optional<uint32_t> BlockerScan::find_proc_number(int32_t pid) const {
  for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
    if (waits_[proc_number].pid == pid) return proc_number;
  }
  return std::nullopt;
}

void BlockerScan::publish() const {
  for (uint32_t proc_number = 0; proc_number < proc_count_; ++proc_number) {
    const BlockedCount blocked{waits_[proc_number].pid, blocked_counts_[proc_number]};
    Seqlock<BlockedCount>& published = board.backend_entry(proc_number).blocked_count;
    const bool remains_zero = blocked.count == 0 && published.get().count == 0;
    if (remains_zero) continue;
    published.store(blocked);
  }
  board.global_state().blocked_by_prepared.set(blocked_by_prepared_);
  for (const Waiter& waiter : waiters()) {
    if (waiter.is_report_new) board.backend_entry(waiter.proc_number).blocker_report.store(waiter.report);
  }
  board.global_state().blockers_scanned_at.set(now_);
}

}  // namespace fastpaths
