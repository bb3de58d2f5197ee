// The heartbeat, which vouches for what the duties before it have mirrored.
#include "extension/core/task.h"

namespace fastpaths {
namespace {

void beat(Round& round) {
  board.shared().in_recovery.set(RecoveryInProgress() ? 1 : 0);
  board.shared().heartbeat.set(round.now);
  board.shared().collector_pid.set(MyProcPid);
}

}  // namespace

using namespace std::chrono_literals;
const Duty kBeat{"beat", 100ms, 10ms, beat};

}  // namespace fastpaths
