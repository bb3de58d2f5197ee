// The buffers whose cleanup lock is waited for, and whether this process has one pinned.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

struct AwaitedBuffer {
  uint32_t proc_number;  // of the waiter
  Buffer buffer;
  BufferPlace place;

  bool operator==(const AwaitedBuffer& other) const { return memcmp(this, &other, sizeof other) == 0; }
};

// Empty unless somebody waits for all other pins of it to go. It takes no lock.
std::optional<AwaitedBuffer> awaited_buffer(Buffer buffer);

// In this wait a process sleeps on its latch or its socket, so it is not in the midst of changing its pins.
bool is_sleeping_wait(uint32 wait_event_info);

// For a signal handler in such a wait, with all other signals blocked.
bool has_pinned(Buffer buffer);

// The slots of those that may have pinned it: that have its relation locked or, if `relid` is not known, are
// in a transaction that could have. `chosen` has one for each slot.
void find_possible_holders(const BufferPlace& place, Oid relid, bool* chosen);

}  // namespace fastpaths
