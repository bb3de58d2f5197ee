// Manages the boards that are no longer in use. After a crash, the postmaster "retires" its board, which
// renames it with the suffix ".crash". pg_fastps --crash reads that board, and a later start can load the
// activity history from it.
//
// Removing a segment's name does not free its memory while any process has it mapped, and the logger can
// outlive many boards. So memory is freed by truncating the segment. The board is laid out for that: the
// statistics tables come last and are dropped first, and the activity history before them is dropped next.
#pragma once

#include "board/board.h"

namespace fastpaths {

// The two segment names of one data directory.
struct BoardNames {
  platform::SegmentName live;
  platform::SegmentName crash;
};

// Opens a segment for writing. Any user of the machine can create something under our names, so this returns
// SegmentHandle::kNone unless it finds a real segment that belongs to the server's user and has no other
// name.
platform::SegmentHandle open_own_segment(const platform::SegmentName& name);

// ---- The last query of each process ----

// Called by the postmaster after a crash, when its children have died. It brings the query texts on the board
// up to date, because a statement that crashes the server has usually not run long enough for the collector
// to copy it.
void record_last_queries(const Board& board);

void wipe_last_queries(const Board& board);

// ---- Reading the activity history of an old board ----

struct OldBoard {
  Board board;  // mapped read-only; empty if no suitable board was found
  platform::SegmentHandle segment = platform::SegmentHandle::kNone;
  size_t mapped_bytes = 0;
};

// Opens the board of this name, if it belongs to this cluster, is held by no postmaster, and still has its
// activity history. This also drops the board's statistics tables.
OldBoard open_old_board(const platform::SegmentName& name);
void close_old_board(const OldBoard& old);

// Whether there is a retired board that records a real crash, and that still has its activity history.
bool has_crashed_board_with_history(const BoardNames& names);

// ---- Retiring and truncating ----
//
// A segment may be truncated only when no backend is left that could write to it.

// Renames the live board, which is open as `segment`, to the crash name, and discards any earlier board of
// that name. If the live board is not worth keeping, it is removed instead.
void retire_board(platform::SegmentHandle segment, const BoardNames& names);

void truncate_to_drop_tables(platform::SegmentHandle segment, const Board& board);
void truncate_to_drop_history(const OldBoard& old);

// Drops the statistics tables of a retired board, or nearly everything if the board is not worth keeping.
void trim_retired_board(platform::SegmentHandle segment);

// Frees the live name for a new board, by retiring or removing what an earlier postmaster has left there, and
// trims the retired board. Returns false, with errno set, if a running postmaster holds the live board.
bool clean_up_old_boards(const BoardNames& names);

}  // namespace fastpaths
