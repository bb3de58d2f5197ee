// The pin tap counts the buffer pins that "spill". A backend tracks its pins in an array of eight entries,
// and when the array is full, bufmgr.c moves a pin to the slower hash table PrivateRefCount.
//
// The tap is a callback that we install in that hash table, and it only observes. It cannot be installed on
// PostgreSQL 19 and later, where the table has no function pointer that we could replace.
#pragma once

#include "lockfree/atomic_counters.h"

namespace fastpaths {

// Finds the hash table. While the tap is switched on, each spill increments `spill_counter`.
void attach_pin_tap(AtomicValue<uint64_t>& spill_counter);

// Installs our callback, or restores the server's.
void switch_pin_tap(bool on);

// Returns how many pinned buffers are in the hash table now, or kUnknown if the table was not found.
int64_t spilled_pins();

}  // namespace fastpaths
