// Starts the blocker finder when somebody has been held up for long.
#include "extension/core/task.h"
#include "extension/core/workers.h"

namespace fastpaths {
namespace {

WorkerHandle finder;
Timestamp last_call;

void call_blocker_finder(Round& round) {
  Shared& shared = board.shared();
  const auto waits_long = [&](const Wait& wait) { return is_long(wait, round.now); };
  if (shared.finder_pid != 0 || std::none_of(round.waits, round.waits + board.sizes().slots, waits_long))
    return shared.finder_has_no_slot.set(0);
  if (std::abs(round.now - last_call) < kLongWait || finder.is_alive()) return;
  last_call = round.now;
  shared.finder_has_no_slot.set(finder.start(Job::kFindBlockers) ? 0 : 1);
}

}  // namespace

using namespace std::chrono_literals;
const Duty kCallBlockerFinder{"call the blocker finder", 100ms, 10ms, call_blocker_finder};

}  // namespace fastpaths
