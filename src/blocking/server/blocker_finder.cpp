// See blocker_finder.h.
#include "blocking/server/blocker_finder.h"

#include "blocking/blocked_counter.h"
#include "blocking/server/name_lookup.h"
#include "blocking/server/pin_holders.h"
#include "extension/core/workers.h"
#include "pg/lock_queues.h"
#include "pg/waits.h"
#include "extension/board_lifecycle.h"

namespace fastpaths {
namespace {

constexpr int kIdleLooks = 5;

// One look at all who are held up. Nothing is published until all is known, names included.
class Look {
 public:
  Look() {
    read_waits(board, waits_);
    for (uint32_t slot = 0; slot < slots_; ++slot)
      if (waits_[slot].kind != kNoWait && waits_[slot].since != 0) waiters_.push_back(slot);
    waiters_.sort([&](uint32_t a, uint32_t b) { return waits_[a].since < waits_[b].since; });
  }

  bool sees_long_wait() const { return !waiters_.empty() && is_long(waits_[waiters_[0]], now_); }

  void examine() {
    FollowerCounter followers(slots_ + 1, waiters_.data(), waiters_.size(),
                              allocate<uint64_t>(FollowerCounter::words_for(slots_ + 1, waiters_.size())));
    const LockQueues queues(LockQueues::kWithRows);
    for (size_t i = 0; i < waiters_.size() && ShutdownRequestPending == 0; ++i) {
      const uint32_t slot = waiters_[i];
      if (waits_[slot].kind == kRecoveryWait && is_long(waits_[slot], now_))
        add(slot, snapshot_holdup(waits_[slot]));
      if (waits_[slot].kind != kLockWait || !queues.find_blockers(slot, waits_[slot].pid, blockers_))
        continue;
      Holdup holdup = holdup_of(waits_[slot], now_);
      holdup.awaited = queues.awaited_by(slot);
      for (const LockQueues::Blocker& blocker : blockers_) {
        holdup.add(blocker.pid, true);
        followers.add(i, std::min(blocker.slot, slots_));  // the last stands for all prepared transactions
      }
      add(slot, holdup);
    }

    Vector<PinWait> pin_waits = find_pin_waits(waits_, now_);
    for (const PinWait& pin : pin_waits) want_name(pin.holdup);
    find_names(names_);
    find_pin_holders(pin_waits);
    for (const auto& [awaited, holdup] : pin_waits) {
      found_.push_back({awaited.slot, holdup});
      const size_t waiter = std::find(waiters_.begin(), waiters_.end(), awaited.slot) - waiters_.begin();
      const int32_t* const holders = holdup.pids.data();
      for (uint32_t slot = 0; slot < slots_; ++slot)
        if (std::count(holders, holders + holdup.listed_holders(), int32_t{proc_in(slot).pid}) != 0)
          followers.add(waiter, slot);
    }
    followers.count(followers_);
  }

  void publish() const {
    for (uint32_t slot = 0; slot < slots_; ++slot) {
      const Followers followers{proc_in(slot).pid, followers_[slot]};
      Seqlock<Followers>& shared = board.slot(slot).followers;
      if (followers.count != 0 || shared.get().count != 0) shared.store(followers);
    }
    board.shared().followers_of_prepared.set(followers_[slots_]);
    for (const auto& [slot, holdup] : found_) board.slot(slot).holdup.store(holdup);
  }

 private:
  struct Found {
    uint32_t slot;
    Holdup holdup;
  };

  void want_name(const Holdup& holdup) {
    if (holdup.awaited.relation) names_.push_back({holdup.awaited.relation, holdup.since});
  }

  void add(uint32_t slot, const Holdup& holdup) {
    found_.push_back({slot, holdup});
    want_name(holdup);
  }

  // Replay does not say whom it waits for, nor in which database.
  Holdup snapshot_holdup(const Wait& wait) const {
    Holdup holdup = holdup_of(wait, now_);
    for (const int32_t pid : snapshot_holders()) holdup.add(pid, false);
    return holdup;
  }

  const uint32_t slots_ = board.sizes().slots;
  const Timestamp now_ = GetCurrentTimestamp();
  Wait* const waits_ = allocate<Wait>(slots_);
  uint32_t* const followers_ = allocate<uint32_t>(slots_ + 1);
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
  while (steady_now() < steady)
    if (!rest(std::chrono::microseconds(steady - steady_now()))) return false;
  return ShutdownRequestPending == 0;
}

}  // namespace

void find_blockers() {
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
  } while (idle_looks < kIdleLooks && rest_until(steady_now() + kLongWait));
}

}  // namespace fastpaths
