// Finding servers, and opening their boards without trusting them.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "board/board.h"

namespace fastpaths {

// What /proc shows of a running server. Short of all, only the board is read: its pids may be strangers'
// here.
enum class Sight { kFull, kHidden, kOtherNamespace };

// A board, and the file that it came from.
struct Server {
  Board board;
  std::string path;
  uid_t owner = 0;
  std::shared_ptr<void> mapping;
  int fd = -1;  // open for as long as the mapping lasts
  Sight sight = Sight::kFull;

  int32_t postmaster() const { return board.header().postmaster_pid; }
  std::string_view data_directory() const { return board.header().data_directory.view(); }
  bool is_in_sight() const { return sight == Sight::kFull; }

  // Whether the postmaster that made the board is alive, and has not left it after a crash.
  bool is_running() const;
};

// The running server of a data directory or, if that is empty, all whose boards the caller may read.
// Throws if there is none.
std::vector<Server> find_servers(const std::string& data_directory);

// Likewise, the boards that crashes have left.
std::vector<Server> find_crashed_servers(const std::string& data_directory);

// If the postmaster has made a new board after a crash, switches to it. Throws if the postmaster is gone.
void follow_postmaster(Server& server);

}  // namespace fastpaths
