// See blocker_finder.h.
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

constexpr int kIdleLooks = 5;

// One look at all who are held up. Nothing is published until all is known, names included.
class Look {
 public:
  Look() {
    read_waits(board, waits_);
    for (uint32_t proc_number = 0; proc_number < slots_; ++proc_number)
      if (waits_[proc_number].kind != kNoWait && waits_[proc_number].since != 0)
        waiters_.push_back(proc_number);
    waiters_.sort([&](uint32_t a, uint32_t b) { return waits_[a].since < waits_[b].since; });
  }

  bool sees_long_wait() const { return !waiters_.empty() && is_long_wait(waits_[waiters_[0]], now_); }

  void examine() {
    BlockedCounter blocked_count(slots_ + 1, waiters_.data(), waiters_.size(),
                                 allocate<uint64_t>(BlockedCounter::words_for(slots_ + 1, waiters_.size())));
    const LockQueues queues(LockQueues::kWithRows);
    for (size_t i = 0; i < waiters_.size() && ShutdownRequestPending == 0; ++i) {
      const uint32_t proc_number = waiters_[i];
      if (waits_[proc_number].kind == kRecoveryWait && is_long_wait(waits_[proc_number], now_))
        add(proc_number, snapshot_blocker_report(waits_[proc_number]));
      if (waits_[proc_number].kind != kLockWait ||
          !queues.find_blockers(proc_number, waits_[proc_number].pid, blockers_))
        continue;
      BlockerReport blocker_report = empty_blocker_report(waits_[proc_number], now_);
      blocker_report.awaited = queues.wait_target_of(proc_number);
      for (const LockQueues::Blocker& blocker : blockers_) {
        blocker_report.add(blocker.pid, true);
        blocked_count.add(
            i, std::min(blocker.proc_number, slots_));  // the last stands for all prepared transactions
      }
      add(proc_number, blocker_report);
    }

    Vector<PinWait> pin_waits = find_pin_waits(waits_, now_);
    for (const PinWait& pin : pin_waits) want_name(pin.blocker_report);
    find_names(names_);
    find_pin_holders(pin_waits);
    for (const auto& [awaited, blocker_report] : pin_waits) {
      found_.push_back({awaited.proc_number, blocker_report});
      const size_t waiter =
          std::find(waiters_.begin(), waiters_.end(), awaited.proc_number) - waiters_.begin();
      const int32_t* const holders = blocker_report.pids.data();
      for (uint32_t proc_number = 0; proc_number < slots_; ++proc_number)
        if (std::count(holders, holders + blocker_report.listed_holders(),
                       int32_t{proc_at(proc_number).pid}) != 0)
          blocked_count.add(waiter, proc_number);
    }
    blocked_count.count(blocked_counts_);
  }

  void publish() const {
    for (uint32_t proc_number = 0; proc_number < slots_; ++proc_number) {
      const BlockedCount blocked_count{proc_at(proc_number).pid, blocked_counts_[proc_number]};
      Seqlock<BlockedCount>& shared = board.backend_entry(proc_number).blocked_count;
      if (blocked_count.count != 0 || shared.get().count != 0) shared.store(blocked_count);
    }
    board.shared().blocked_by_prepared.set(blocked_counts_[slots_]);
    for (const auto& [proc_number, blocker_report] : found_)
      board.backend_entry(proc_number).blocker_report.store(blocker_report);
  }

 private:
  struct Found {
    uint32_t proc_number;
    BlockerReport blocker_report;
  };

  void want_name(const BlockerReport& blocker_report) {
    if (blocker_report.awaited.relation)
      names_.push_back({blocker_report.awaited.relation, blocker_report.since});
  }

  void add(uint32_t proc_number, const BlockerReport& blocker_report) {
    found_.push_back({proc_number, blocker_report});
    want_name(blocker_report);
  }

  // Replay does not say whom it waits for, nor in which database.
  BlockerReport snapshot_blocker_report(const Wait& wait) const {
    BlockerReport blocker_report = empty_blocker_report(wait, now_);
    for (const int32_t pid : snapshot_holders()) blocker_report.add(pid, false);
    return blocker_report;
  }

  const uint32_t slots_ = board.sizes().backend_entries;
  const Timestamp now_ = GetCurrentTimestamp();
  Wait* const waits_ = allocate<Wait>(slots_);
  uint32_t* const blocked_counts_ = allocate<uint32_t>(slots_ + 1);
  Vector<uint32_t> waiters_;  // their slots, longest wait first
  Vector<LockQueues::Blocker> blockers_;
  Vector<Found> found_;
  Vector<WantedName> names_;
};

void resign(int /*code*/, Datum /*unused*/) {
  board.shared().pin_question.store({});
  board.shared().finder_pid = 0;
}

// A change of the settings wakes us, and must not bring the next look forward.
bool rest_until(int64_t steady) {
  while (monotonic_now() < steady)
    if (!worker_sleep(std::chrono::microseconds(steady - monotonic_now()))) return false;
  return ShutdownRequestPending == 0;
}

}  // namespace

void blocker_finder_main() {
  // A collector that has just been restarted does not know of the one that its predecessor called.
  if (int32_t nobody = 0; !board.shared().finder_pid.compare_exchange_strong(nobody, MyProcPid)) return;
  before_shmem_exit(resign, 0);
  int idle_looks = 0;
  do {
    MemoryContextReset(CurrentMemoryContext);
    Look look;
    idle_looks = look.sees_long_wait() ? 0 : idle_looks + 1;
    look.examine();
    look.publish();
  } while (idle_looks < kIdleLooks && rest_until(monotonic_now() + kLongWaitTime));
}

// Starts the blocker finder when somebody has been held up for long.

namespace {

WorkerHandle finder;
Timestamp last_call;

void start_blocker_finder(CollectorCycle& cycle) {
  GlobalState& shared = board.shared();
  const auto waits_long = [&](const Wait& wait) { return is_long_wait(wait, cycle.now); };
  if (shared.finder_pid != 0 ||
      std::none_of(cycle.waits, cycle.waits + board.sizes().backend_entries, waits_long))
    return shared.finder_lacks_worker_slot.set(0);
  if (std::abs(cycle.now - last_call) < kLongWaitTime || finder.is_alive()) return;
  last_call = cycle.now;
  shared.finder_lacks_worker_slot.set(finder.start(WorkerType::kBlockerFinder) ? 0 : 1);
}

}  // namespace

using namespace std::chrono_literals;
extern const Task kStartBlockerFinderTask{"call the blocker finder", 100ms, 10ms, start_blocker_finder};

}  // namespace fastpaths
