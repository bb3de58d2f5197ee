// Creates and removes the board, our shared memory segment.
//
// The postmaster creates a board at each start and after each crash. The segment is named after the data
// directory, so that pg_fastps can find it. At a clean stop the board is removed, and after a crash it is
// kept under a second name (see crashed_board.h). history/server/persistence.h explains how the activity
// history gets from one board to the next.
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

// Called by the collector. Once this board has accepted a connection, it would itself be kept after a crash.
// The crashed board's copy of the activity history is then no longer needed, and this frees its memory.
void free_crashed_history_once_safe();

// Called by the collector, which logs this warning only once.
void warn_if_board_was_removed();

}  // namespace fastpaths
