// Creates and removes the board, our shared memory segment.
//
// The postmaster creates a board at each start and after each crash. The segment is named after the data
// directory, so that the pg_fastps program can find it. At a clean stop the board is removed, and after a
// crash it is kept under a second name (see crashed_board.h). history/server/persistence.h explains how the
// activity history (our stored samples of earlier activity) gets from one board to the next.
//
// The board is anonymous memory in single-user mode, during pg_upgrade, and if the named segment cannot be
// created.
#pragma once

#include "extension/core/globals.h"

namespace fastpaths {

// Called from _PG_init.
void install_board_hooks();

// Returns the name by which pg_fastps finds this board. Returns null if the board is anonymous, or if
// somebody has removed or replaced the segment of that name.
const char* current_board_name();

// Called periodically by the collector, our sampling background worker. It frees the activity history of the
// board from before a crash, once the server has accepted a connection. That is safe because the current
// board has inherited the history, and from the first connection on, the current board is itself kept if the
// server crashes.
void free_crashed_history_once_safe();

// Called periodically by the collector. Logs a warning, only once, if the board has lost its name.
void warn_if_board_was_removed();

}  // namespace fastpaths
