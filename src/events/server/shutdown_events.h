// Adds a stop or a crash to the activity history. The collector (our sampling background worker) is gone by
// then, so the postmaster calls these while it has no children.
#pragma once

#include "board/board.h"

namespace fastpaths {

// `detail` says which kind of shutdown it was, or is empty.
void add_stop_event(const Board& board, std::string_view detail);

// Describes the process whose death the board has recorded.
void add_crash_event(const Board& board);

// Adds to the new board that the postmaster of an old board has died without shutting down.
void add_killed_postmaster_event(const Board& board, const Board& old_board);

}  // namespace fastpaths
