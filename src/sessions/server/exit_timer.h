// Times this process's exit, and records it on the board.
//
//   first sign of exit | clean-up, with pin release inside | on_shmem_exit | detach | on_proc_exit | unmap
#pragma once

#include "board/board.h"

namespace fastpaths {

// For _PG_init.
void prepare_exit_timer();

// For any callback that finds proc_exit_inprogress set: clean-ups registered after ours run before it.
void start_exit_timer();
void time_abort_at_exit();

// While the slot is still ours. Returns whether this exit is being timed.
bool time_detach(const BackendEntry& backend_entry, const BackendIdentity& owner);

// At the very end. Returns the nanoseconds that the exit has taken, or zero if it was not timed.
int64_t finish_exit_timer(const BackendIdentity& owner, int code);

}  // namespace fastpaths
