// Reads the buffer manager's state, in order to explain waits for a cleanup lock. A process that needs a
// buffer's cleanup lock, such as VACUUM, waits until all other processes have unpinned that buffer.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// A buffer whose cleanup lock a process is waiting for.
struct AwaitedBuffer {
  uint32_t waiter;  // the PGPROC number of that process
  Buffer buffer;
  BlockLocation location;

  bool operator==(const AwaitedBuffer& other) const { return memcmp(this, &other, sizeof other) == 0; }
};

// Returns nothing if no process is waiting for the buffer's cleanup lock, or if the buffer number is not
// valid. This takes no lock.
std::optional<AwaitedBuffer> read_awaited_buffer(Buffer buffer);

// Whether a process with this wait event is asleep on its latch or its socket. Such a process is not in the
// middle of pinning or unpinning a buffer.
bool is_sleeping_wait(uint32 wait_event_info);

// Whether this process has the buffer pinned. This is called from a signal handler. The signal must have
// interrupted a wait for which is_sleeping_wait() is true, and all other signals must be blocked.
bool has_pinned(Buffer buffer);

// Sets may_hold_pin[n], for each PGPROC number n, to whether that process may have pinned a buffer of the
// relation. Those are the processes that have the relation locked. If `relid` is invalid, they are all
// processes that have a transaction open in `database`, or in any database if `database` is invalid too.
//
// With a valid `relid`, this calls GetLockConflicts(). That takes each backend's fpInfoLock and then the
// LWLock of one partition of the shared lock table, one at a time and in shared mode.
void find_possible_pin_holders(Oid database, Oid relid, bool* may_hold_pin);

}  // namespace fastpaths
