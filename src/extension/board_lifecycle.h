// The board's life: the postmaster makes it at each start and crash restart, and removes it at a clean stop.
// past_handover.h says how the past goes from one board to the next.
#pragma once

#include "extension/core/globals.h"

namespace fastpaths {

void install_board_hooks();

// The file by which pg_fastps finds the board. Null if it has none, or if that name has been removed.
const char* board_file();

// Called by the collector. Once this board has accepted a connection, it would itself be kept after a crash.
// The crashed board's copy of the activity history is then no longer needed, and this frees its memory.
void free_crashed_history_once_safe();

// Says so in the log, once, if the name has been removed.
void check_board_file();

}  // namespace fastpaths
