// Starts the blocker finder when somebody has been held up for long.
#include "extension/core/task.h"
#include "extension/core/workers.h"

namespace fastpaths {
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
  shared.finder_lacks_worker_slot.set(finder.start(Job::kFindBlockers) ? 0 : 1);
}

}  // namespace

using namespace std::chrono_literals;
const Task kStartBlockerFinderTask{"call the blocker finder", 100ms, 10ms, start_blocker_finder};

}  // namespace fastpaths
