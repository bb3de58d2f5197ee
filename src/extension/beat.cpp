// The heartbeat, which vouches for what the duties before it have mirrored.
#include "extension/core/task.h"

namespace fastpaths {
namespace {

void beat(CollectorCycle& cycle) {
  board.shared().in_recovery.set(RecoveryInProgress() ? 1 : 0);
  board.shared().heartbeat.set(cycle.now);
  board.shared().collector_pid.set(MyProcPid);
}

}  // namespace

using namespace std::chrono_literals;
const Task kHeartbeatTask{"beat", 100ms, 10ms, beat};

}  // namespace fastpaths
