// Times this process's exit, and records it on the board.
//
//   first sign of exit | clean-up, with pin release inside | on_shmem_exit | detach | on_proc_exit | unmap
#pragma once

namespace fastpaths {

// Once, in the postmaster.
void prepare_exit_timer();

void register_exit_timer();

// For callbacks that find proc_exit_inprogress set: clean-ups registered after ours run before it.
void notice_exit();
void notice_abort_at_exit();

}  // namespace fastpaths
