// Opening a board without trusting it.
#pragma once

#include <memory>
#include <string>

#include "board/board.h"
#include "cli/text/output.h"

namespace fastpaths {

// A board of somebody else's, or of a server that is gone. A search passes it by without a word.
class SkippableFailure : public Failure {
  using Failure::Failure;
};

// The server is not running, or is starting or stopping. A recorder waits for it.
class ServerIsDown : public SkippableFailure {
  using SkippableFailure::SkippableFailure;
};

// The server is running, but without a board that can be found.
class NoUsableBoard : public Failure {
  using Failure::Failure;
};

// The board is of another version of the library, so only another pg_fastps can read it.
class LayoutMismatch : public Failure {
  using Failure::Failure;
};

// The server has given back the memory of an old board's past, while or before it was read.
class BoardTruncated : public Failure {
  using Failure::Failure;
};

struct BoardFile {
  Board board;
  std::string path;
  platform::UserId owner = 0;
  std::shared_ptr<void> mapping;
  platform::Handle segment = platform::Handle::kNone;  // open for as long as the mapping lasts

  // Whether the postmaster that made the board is alive, and has not left it after a crash.
  bool is_running() const { return platform::segment_holder(segment) && board.shared().ended_at.get() == 0; }
};

// Empty if there is no such file. Throws if it is no sound board.
std::optional<BoardFile> open_board(const std::string& path, std::optional<platform::UserId> expected_owner);

}  // namespace fastpaths
