// Opening a board without trusting it.
#pragma once

#include <memory>
#include <string>

#include "board/board.h"
#include "cli/text/failure.h"

namespace fastpaths {

// A board of somebody else's, or of a server that is gone. A search passes it by without a word.
class NotForUs : public Failure {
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
