// Measures how long this process takes to exit, and records the result in shared memory for pg_fast_exits.
//
// An exit has three consecutive phases:
// 1. Cleanup runs from the first of our callbacks that finds the process exiting, up to our on_shmem_exit
//    callback. The part that is spent releasing the buffer pins of an open transaction is reported
//    separately.
// 2. Detaching from shared memory runs from there up to our on_proc_exit callback.
// 3. The buffer pool is unmapped. The kernel would do that after the last callback, where it cannot be timed,
//    so our on_proc_exit callback does it early.
#pragma once

#include "board/board.h"

namespace fastpaths {

// Called by _PG_init().
void prepare_exit_timer();

// Starts the timer, unless it is running already or pg_fastpaths.track_exits is off. Our own exit callback is
// not always the first to run, because callbacks that were registered later run earlier. So our hooks also
// call this when they find proc_exit_inprogress set.
void start_exit_timer();

// Called when a transaction or subtransaction aborts during the exit, just before the server releases its
// pins. This also calls start_exit_timer().
void start_timing_pin_release();

// Called at the start of phase 2, while the process still owns `entry`, its part of our shared memory.
// Returns whether the timer is running.
bool start_timing_detach(const BackendEntry& entry, const BackendIdentity& identity);

// Runs phase 3, and records the exit. Returns the nanoseconds that the exit has taken, or zero if it was not
// timed.
int64_t finish_exit_timer(const BackendIdentity& identity, int exit_code);

}  // namespace fastpaths
