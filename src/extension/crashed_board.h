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

// For the postmaster, when it keeps a board after a clean stop.
void wipe_last_queries(const Board& board);

// A board of this cluster that no postmaster holds, and that still has its past.
struct OldBoard {
  Board board;  // for reading; empty if there is no such board
  platform::Handle segment = platform::Handle::kNone;
  size_t mapped_bytes = 0;
};

// This also cuts its tables off.
OldBoard open_old_board(const platform::SegmentName& name);
void close_old_board(const OldBoard& old);

// These give back the memory of the tables that come after the past, and that of the past.
void cut_tables_off(platform::Handle segment, const Board& board);
void cut_history_off(const OldBoard& old);

// Moves the live board, which is `segment`, to the place of the crashed one, or removes it if it tells
// nothing.
void retire_board(platform::Handle segment, const BoardNames& names);

// Cuts a retired board to what --crash and the next board need. Only once no backend is left that could
// write to it.
void trim_board(platform::Handle segment);

// Whether the board of a real crash is kept, and still has its past.
bool has_crashed_board_with_history(const BoardNames& names);

// Retires and trims the boards that an earlier postmaster has left. False, with errno set, if that one is
// still running.
bool clear_up_boards(const BoardNames& names);

}  // namespace fastpaths
