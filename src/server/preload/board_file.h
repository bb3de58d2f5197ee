// The board's life: the postmaster makes it at each start and crash restart, and removes it at a clean stop.
#pragma once

#include "board/board.h"

namespace fastpaths {

// Inherited by every child. Empty if the library was not preloaded.
[[gnu::visibility("hidden")]] extern Board board;

void install_board_hooks();

// The file by which pg_fastps finds the board. Null if it has none, or if that name has been removed.
const char* board_file();

// Says so in the log, once, if the name has been removed.
void check_board_file();

}  // namespace fastpaths
