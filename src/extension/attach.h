// Attaches a server process to the board (our shared memory segment), and detaches it at exit. An attaching
// process takes over the board's entry for its PGPROC, and publishes its identity there. It also installs the
// taps, which are our callbacks that observe its lock requests, its buffer pins and its messages to the
// client.
//
// A process with a client attaches when it has authenticated, and a worker attaches at its first commit. Two
// of our own workers, the collector and the blocker finder, never commit, and so attach when they start.
// Auxiliary processes such as the checkpointer never attach.
#pragma once

namespace fastpaths {

// Called from _PG_init. Installs the authentication hook, and an assign hook for application_name.
void install_session_hooks();

// Does nothing if the process is attached already.
void attach_to_board();

// Called just before the process's first commit, when its database and its role are known. It attaches the
// process if necessary, and completes its identity.
void finish_attaching();

// Applies three settings: track_titles to the publishing of process titles, track_locks to the lock tap, and
// track_exits to the pin tap. The titles need the lock tap too. In a process that is not attached, everything
// is turned off.
void apply_track_settings();

}  // namespace fastpaths
