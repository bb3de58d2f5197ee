// Carries the activity history (our record of what all processes did) across a restart or a crash of the
// server. The history is on the board, our shared memory segment, which is created anew at each start. Only
// the postmaster calls these functions.
//
// Each new board is filled with the newest history that exists, before any other process can see the board.
// The source is not removed at that point: the saved file stays until it is replaced, and a crashed board
// until the server has come up. So a start that fails, or is killed, loses nothing.
//
// Every board has a generation number, which is one more than that of its source. A saved file has the number
// of the board that was saved. The newest history can therefore be found without trusting the clock.
//
// A failure here is only logged. It never prevents the server from starting or stopping.
#pragma once

#include <initializer_list>

#include "board/board.h"

namespace fastpaths {

// Fills a new board with the history of an earlier board, such as the one from before a crash.
void inherit_history(const Board& board, const Board& earlier_board);

// Fills the postmaster's first board. The source is the saved file if that is the newest history, and
// otherwise the newest of the boards that an earlier postmaster has left behind. An element of
// `leftover_boards` may be an empty Board, which stands for a board that does not exist.
void load_history(const Board& board, std::initializer_list<Board> leftover_boards);

// Writes the saved file, or removes it if pg_fastpaths.save is off. Returns false if it could not be written.
bool save_history(const Board& board);

// The postmaster may call this only while it has no children. If there is not enough memory, the event is
// lost.
void add_event_without_collector(const Board& board, const Event& event);

}  // namespace fastpaths
