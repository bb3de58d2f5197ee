// Attaches a server process to the board, and detaches it at exit. Attaching means taking over the backend
// entry of the process's PGPROC, publishing the process's identity there, and installing the taps.
//
// A process with a client attaches when it has authenticated, and a worker attaches at its first commit. The
// collector and the blocker finder, which never commit, attach when they start. Auxiliary processes such as
// the checkpointer never attach.
#pragma once

namespace fastpaths {

// Called from _PG_init. Installs the authentication hook, and an assign hook for application_name.
void install_session_hooks();

// Does nothing if the process is attached already.
void attach_to_board();

// Called just before the process's first commit, when its database and its role are known. It attaches the
// process if necessary, and completes its identity.
void finish_attaching();

// Turns the titles and the taps on or off, according to track_titles, track_locks and track_exits. In a
// process that is not attached, all of them are off.
void apply_track_settings();

}  // namespace fastpaths
