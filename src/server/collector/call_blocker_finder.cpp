// Starts the blocker finder when it is needed.
#include "server/collector/blocker_finder.h"
#include "server/collector/duty.h"
#include "server/collector/workers.h"

namespace fastpaths {
namespace {

BackgroundWorkerHandle* handle;
Timestamp last_call;

bool is_on_its_way() {
  pid_t pid = 0;
  return handle != nullptr && GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED;
}

void call_blocker_finder(Round& round) {
  Shared& shared = board.shared();
  if (shared.finder_pid != 0 || !any_waits_long(round.waits, round.now))
    return shared.finder_has_no_slot.set(0);
  if (std::abs(round.now - last_call) < kFinderInterval || is_on_its_way()) return;
  last_call = round.now;
  if (handle != nullptr) pfree(std::exchange(handle, nullptr));
  shared.finder_has_no_slot.set(start_blocker_finder(&handle) ? 0 : 1);
}

}  // namespace

using namespace std::chrono_literals;
const Duty kCallBlockerFinder{"call the blocker finder", 100ms, 10ms, call_blocker_finder};

}  // namespace fastpaths
