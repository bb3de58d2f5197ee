// The board that a crash left, which is kept under a second name for pg_fastps --crash.
//
// A process that outlives a board, such as the logger, keeps its memory in use, so a board is given back by
// cutting it short and not only by removing its name.
#pragma once

#include "board/board.h"

namespace fastpaths {

struct BoardNames {
  platform::SegmentName live;
  platform::SegmentName crash;
};

// Anybody may put something under our names. Gives no handle unless it is a segment of ours.
platform::Handle open_own_segment(const platform::SegmentName& name);

// For the postmaster, once its children have died. A statement that crashes the server is mostly too young
// for the collector to have copied it.
void keep_last_queries(const Board& board);

struct CrashedPast {
  Board board;  // for reading
  platform::Handle segment = platform::Handle::kNone;
};
CrashedPast open_past_of(const platform::SegmentName& name);

// Cuts the past off that board, and closes it.
void give_up(const CrashedPast& past);

// Moves the live board, which is `segment`, to the place of the crashed one, or removes it if it tells
// nothing.
void retire_board(platform::Handle segment, const BoardNames& names);

// Cuts a retired board to what --crash and the next collector read. Only once no backend is left that could
// write to it.
void trim_board(platform::Handle segment);

// Both, for what an earlier postmaster has left. False, with errno set, if that one is still running.
bool clear_up_boards(const BoardNames& names);

}  // namespace fastpaths
