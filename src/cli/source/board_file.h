// Opens and maps a board, which is the extension's shared memory segment. Any local user can create a file
// with a board's name, so the file's owner, permissions and header are checked first.
//
// This file also has the kinds of failure that callers need to tell apart.
#pragma once

#include <memory>
#include <string>

#include "board/board.h"
#include "cli/text/output.h"

namespace fastpaths {

// The board belongs to another user, or its server is not running. A search for all servers skips such a
// board without a warning.
class SkippableFailure : public Failure {
  using Failure::Failure;
};

// The server is not running, or is starting or stopping. --record waits for it to come back.
class ServerIsDown : public SkippableFailure {
  using SkippableFailure::SkippableFailure;
};

// The server is running, but it has no board that this program can find.
class NoUsableBoard : public Failure {
  using Failure::Failure;
};

// The board was created by a version of the extension with a different layout than this program reads.
class LayoutMismatch : public Failure {
  using Failure::Failure;
};

// The activity history is no longer on the board that is being read. After a restart, the server truncates
// the old board to free that memory.
class BoardTruncated : public Failure {
  using Failure::Failure;
};

// A board that is mapped read-only. Copies of this struct share the mapping. Destroying the last copy unmaps
// the board and closes `segment`.
struct BoardFile {
  Board board;
  std::string path;
  platform::UserId owner = 0;
  std::shared_ptr<void> mapping;
  platform::SegmentHandle segment = platform::SegmentHandle::kNone;

  // A postmaster holds a lock on its board for as long as it lives. After a crash, it keeps holding the old
  // board until the next board is ready.
  bool is_held_by_postmaster() const { return platform::segment_holder(segment).has_value(); }

  // Whether the postmaster is alive, and has not stopped using this board because of a crash or a shutdown.
  bool is_running() const { return is_held_by_postmaster() && board.global_state().ended_at.get() == 0; }
};

// Returns nullopt if there is no such file. Throws if the file is not a valid board, or if `expected_owner`
// is given and the file belongs to another user.
std::optional<BoardFile> open_board(const std::string& path, std::optional<platform::UserId> expected_owner);

// Like open_board(), but returns nullopt instead of throwing.
std::optional<BoardFile> try_open_board(const std::string& path,
                                        std::optional<platform::UserId> expected_owner);

}  // namespace fastpaths
