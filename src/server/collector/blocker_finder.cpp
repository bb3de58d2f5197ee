// See blocker_finder.h.
#include "server/collector/blocker_finder.h"

#include "server/collector/workers.h"
#include "server/pg/lock_queues.h"
#include "server/pg/waits.h"

namespace fastpaths {
namespace {

// Both the wait that is worth a worker, and the time between two looks or two starts.
constexpr int64_t kInterval = kMicrosPerSecond;
constexpr int kIdleLooks = 5;

bool is_queued(const Wait& wait) { return wait.on_lock != 0 && wait.on_lock_since != 0; }

bool any_is_long(const Wait* waits, Timestamp now) {
  return std::any_of(waits, waits + board.sizes().slots, [&](const Wait& wait) {
    return is_queued(wait) && now - wait.on_lock_since >= kInterval;
  });
}

void mirror_blockers(const Wait* waits, Timestamp now) {
  const LockQueues queues;
  Vector<int32_t> pids;
  for (uint32_t slot = 0; slot < board.sizes().slots && ShutdownRequestPending == 0; ++slot) {
    const Wait& wait = waits[slot];
    if (!is_queued(wait) || !queues.find_blockers(slot, wait.pid, pids)) continue;
    Blockers blockers{wait.pid, static_cast<uint32_t>(pids.size()), wait.on_lock_since, now, {}};
    std::copy_n(pids.begin(), std::min(pids.size(), kMaxBlockers), blockers.pids.begin());
    board.slot(slot).blockers.store(blockers);
  }
}

void resign(int /*code*/, Datum /*unused*/) { board.shared().finder_pid = 0; }

bool is_on_its_way(BackgroundWorkerHandle* handle) {
  pid_t pid = 0;
  return handle != nullptr && GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED;
}

}  // namespace

void call_blocker_finder(const Wait* waits, Timestamp now) {
  static BackgroundWorkerHandle* handle;
  static Timestamp last_call;
  Shared& shared = board.shared();
  if (shared.finder_pid != 0 || !any_is_long(waits, now)) return shared.finder_has_no_slot.set(0);
  if (std::abs(now - last_call) < kInterval || is_on_its_way(handle)) return;
  last_call = now;
  if (handle != nullptr) pfree(std::exchange(handle, nullptr));
  shared.finder_has_no_slot.set(start_blocker_finder(&handle) ? 0 : 1);
}

void find_blockers() {
  // A collector that has just been restarted does not know of the one that its predecessor called.
  if (int32_t nobody = 0; !board.shared().finder_pid.compare_exchange_strong(nobody, MyProcPid)) return;
  before_shmem_exit(resign, 0);
  int idle_looks = 0;
  do {
    MemoryContextReset(CurrentMemoryContext);
    const Timestamp now = GetCurrentTimestamp();
    auto* waits = allocate<Wait>(board.sizes().slots);
    read_waits(waits);
    idle_looks = any_is_long(waits, now) ? 0 : idle_looks + 1;
    mirror_blockers(waits, now);
  } while (idle_looks < kIdleLooks && rest(kInterval / 1000));
}

}  // namespace fastpaths
