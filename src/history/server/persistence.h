// Hands the past on from one life of the server to the next. Only the postmaster calls this.
//
// Each new board is filled with the newest past that there is, before any other process can see it. The copy
// that it came from stays: the saved file until it is replaced, and a crashed board until the server has come
// up. So a start that fails, or is killed, loses nothing.
//
// Whatever goes wrong here costs one line in the log, and never the start or the stop.
#pragma once

#include <initializer_list>

#include "board/board.h"

namespace fastpaths {

// Fills a new board from one that this postmaster had before a crash.
void inherit_history(const Board& board, const Board& earlier);

// Fills the postmaster's first board from the saved history, or from one of the boards that an earlier
// postmaster has left if that is as new. Those may be empty.
void load_history(const Board& board, std::initializer_list<Board> left_behind);

// Writes the saved history, or removes it if pg_fastpaths.save is off. False if it could not be written.
bool save_history(const Board& board);

}  // namespace fastpaths
