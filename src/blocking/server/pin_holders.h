// For the blocker finder: which buffer a process waits for, and who has it pinned.
#pragma once

#include "pg/buffer_pins.h"
#include "pg/containers.h"

namespace fastpaths {

struct PinWait {
  AwaitedBuffer awaited;
  BlockerReport blocker_report;
};

// Of those that have waited long. The pool is searched in steps, so in a large one a wait may take several
// calls to turn up. The holdups have all but the pids.
Vector<PinWait> find_pin_waits(const Wait* waits, Timestamp now);

// Adds the pids, and drops the waits that have ended meanwhile. It asks each process once.
void find_pin_holders(Vector<PinWait>& pin_waits);

}  // namespace fastpaths
