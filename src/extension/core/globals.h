// Declares two global objects: `board` gives access to shared memory, and `backend` holds this process's own
// state. The only other mutable global that a header declares is `settings`, in settings.h.
#pragma once

#include "board/board.h"
#include "extension/core/backend.h"
#include "extension/core/postgres_server.h"

namespace fastpaths {

// This process's view of the board, our shared memory segment. extension/board_lifecycle.cpp sets it. It is
// empty if the library was not preloaded, and in an EXEC_BACKEND child that could not open the board.
extern Board board;

extern Backend<PostgresServer> backend;

// The board's entry for the leader of this parallel worker, or null if this process is not a parallel worker.
BackendEntry* leader_entry();

// Whether a password could be guessed from the query id of this utility statement, because the id is a hash
// that includes the password. Only the first kMaxBytesToNormalize bytes of the text are examined.
bool statement_may_reveal_password(std::string_view text);

}  // namespace fastpaths
