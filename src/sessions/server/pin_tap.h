// Counts the buffer pins that spill from the backend's eight-entry array into its PrivateRefCount table.
#pragma once

#include "lockfree/tally.h"

namespace fastpaths {

void attach_pin_tap(AtomicValue<uint64_t>& spills);
void switch_pin_tap(bool on);

// How many buffers are pinned in the table now, or kUnknown.
int64_t spilled_pins();

}  // namespace fastpaths
