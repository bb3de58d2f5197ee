// Manages the boards (our shared memory segments) that are no longer in use. After a crash, the postmaster
// "retires" its board: it adds the suffix ".crash" to the segment's name. pg_fastps --crash reads the retired
// board, and a later start can load the activity history (our stored samples of earlier activity) from it.
//
// A board is "worth keeping" if its server came up and accepted connections, or if its history could not be
// saved to disk.
//
// Removing a segment's name does not free its memory while any process has it mapped, and the logger process
// survives crash restarts with its mapping. So memory is freed by truncating the segment. The board is laid
// out for that: the statistics tables come last and are dropped first, and the activity history before them
// is dropped next.
#pragma once

#include "board/board.h"

namespace fastpaths {

// The two segment names of one data directory.
struct BoardNames {
  platform::SegmentName live;   // for the board of the running server
  platform::SegmentName crash;  // for the retired board
};

// Opens a segment for writing. Any user of the machine can create something under our names, so this returns
// SegmentHandle::kNone unless the object is a shared memory segment, belongs to the server's user, and has no
// other hard link.
platform::SegmentHandle open_own_segment(const platform::SegmentName& name);

// ---- The last query of each process ----

// Called by the postmaster after a crash, when its children have died. It brings the query texts on the board
// up to date, because a statement that crashes the server has usually not run long enough for the collector
// (our sampling background worker) to copy it.
void record_last_queries(const Board& board);

// Erases the query texts. The postmaster calls this for a board that it keeps only because the history could
// not be saved. pg_fastps --crash does not show that board, so nothing needs its query texts.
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

// Whether there is a board that was retired after a crash and still has its activity history. A board does
// not count if it was retired only because its history could not be saved.
bool has_crashed_board_with_history(const BoardNames& names);

// ---- Retiring and truncating ----
//
// A segment may be truncated only when no backend is left that could write to it.

// Renames the live board, which is open as `segment`, to the crash name, and discards any earlier board of
// that name. If the live board is not worth keeping, it is removed instead.
void retire_board(platform::SegmentHandle segment, const BoardNames& names);

// Truncates the segment just after the activity history.
void shrink_to_free_statistics(platform::SegmentHandle segment, const Board& board);

// Truncates the segment just before the activity history.
void shrink_to_free_history(const OldBoard& old);

// Like shrink_to_free_statistics(), but for a retired board that the caller need not have mapped. If the
// board is not worth keeping, this frees all but its first few bytes.
void trim_retired_board(platform::SegmentHandle segment);

// Frees the live name for a new board. If an earlier postmaster has left a board under that name, this
// retires or removes it. It then trims the retired board. Returns false, with errno set, if a running
// postmaster holds the live board.
bool clean_up_old_boards(const BoardNames& names);

}  // namespace fastpaths
