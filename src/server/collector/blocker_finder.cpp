// See blocker_finder.h.
#include "server/collector/blocker_finder.h"

#include "server/collector/workers.h"
#include "server/pg/lock_queues.h"
#include "server/pg/waits.h"
#include "server/preload/board_file.h"

namespace fastpaths {
namespace {

constexpr int kIdleLooks = 5;

bool is_queued(const Wait& wait) { return wait.on_lock != 0 && wait.on_lock_since != 0; }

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

}  // namespace

bool any_waits_long(const Wait* waits, Timestamp now) {
  return std::any_of(waits, waits + board.sizes().slots, [&](const Wait& wait) {
    return is_queued(wait) && now - wait.on_lock_since >= kFinderInterval;
  });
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
    read_waits(board, waits);
    idle_looks = any_waits_long(waits, now) ? 0 : idle_looks + 1;
    mirror_blockers(waits, now);
  } while (idle_looks < kIdleLooks && rest(std::chrono::microseconds(kFinderInterval)));
}

}  // namespace fastpaths
