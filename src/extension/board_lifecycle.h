// The board's life: the postmaster makes it at each start and crash restart, and removes it at a clean stop.
// past_handover.h says how the past goes from one board to the next.
#pragma once

#include "board/board.h"

namespace fastpaths {

// Empty if the library was not preloaded, and in a child that was not forked and could not find it.
[[gnu::visibility("hidden")]] extern Board board;

void install_board_hooks();

// The file by which pg_fastps finds the board. Null if it has none, or if that name has been removed.
const char* board_file();

// A sentence, for a child without one.
const char* why_no_board();

// For the collector, once the server has come up. This board has all of the crashed board's past.
void free_crashed_history();

// Says so in the log, once, if the name has been removed.
void check_board_file();

}  // namespace fastpaths
