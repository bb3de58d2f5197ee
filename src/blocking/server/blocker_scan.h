// One scan of all blocked processes by the blocker finder, our background worker that finds which process
// blocks which. The results are published together at the end, so that a reader normally finds the name of a
// relation as soon as it finds the report. A scan lives in the current memory context.
#pragma once

#include "blocking/server/relation_naming.h"
#include "blocking/wait_graph.h"
#include "pg/lock_queues.h"

namespace fastpaths {

// The processes are numbered like the PGPROCs, which include those of the prepared transactions.
class BlockerScan {
 public:
  struct Waiter {
    uint32_t proc_number;
    bool waits_itself;  // otherwise only another member of its parallel group waits
    bool has_report;    // false for a wait on a pin that has not been examined yet
    bool is_report_new;
    BlockerReport report;
  };

  // Copies the lock queues, and finds the blockers of all waits except those for a buffer pin.
  BlockerScan();

  // Completes the scan. This can wait for other processes, so whatever changes quickly must be read before.
  void find_names_and_pin_holders();

  // Writes the reports and the counts of blocked processes to the board (our shared memory segment).
  void publish() const;

  Timestamp scanned_at() const { return now_; }
  const Wait& wait_of(uint32_t proc_number) const { return waits_[proc_number]; }

  // The waiters are in the order of the graph's waiters, with the longest wait first.
  Span<Waiter> waiters() const { return {waiters_, waiters_ + waiting_processes_.size()}; }
  const WaitGraph& graph() const { return *graph_; }
  uint32_t blocked_count_of(uint32_t proc_number) const { return blocked_counts_[proc_number]; }
  uint32_t blocked_by_prepared() const { return blocked_by_prepared_; }

  // The process as it was when the queues were copied. Returns null unless the process blocked a lock wait.
  const LockQueues::Blocker* lock_blocker(uint32_t proc_number) const {
    return is_lock_blocker_[proc_number] ? &lock_blockers_[proc_number] : nullptr;
  }

  // Returns nothing if the process has exited.
  std::optional<uint32_t> find_proc_number(int32_t pid) const;

 private:
  void list_waiters(const LockQueues& queues);
  void examine_lock_wait(size_t index, const LockQueues& queues);
  void examine_recovery_wait(Waiter& waiter) const;
  void examine_pin_waits();
  void request_name(const BlockerReport& report);

  const uint32_t proc_count_ = proc_count();
  const uint32_t process_count_ = proc_count_ + max_prepared_xacts;
  const Timestamp now_ = GetCurrentTimestamp();

  // These arrays are indexed by PGPROC number.
  Wait* const waits_ = allocate<Wait>(proc_count_);
  uint32_t* const blocked_counts_ = allocate<uint32_t>(process_count_);
  bool* const is_lock_blocker_ = allocate<bool>(process_count_);
  LockQueues::Blocker* const lock_blockers_ = allocate<LockQueues::Blocker>(process_count_);

  Vector<uint32_t> waiting_processes_;
  Waiter* waiters_ = nullptr;
  WaitGraph* graph_ = nullptr;
  uint32_t blocked_by_prepared_ = 0;
  Vector<LockQueues::Blocker> blockers_;  // reused for each lock wait
  Vector<NameRequest> name_requests_;
};

}  // namespace fastpaths
