// Finding servers, and opening their boards without trusting them.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "core/board.h"

namespace fastpaths {

// A board, and the file that it came from.
struct Server {
  Board board;
  std::string path;
  uid_t owner = 0;
  std::shared_ptr<void> mapping;

  int32_t postmaster() const { return board.header().postmaster_pid; }
  std::string_view data_directory() const { return board.header().data_directory.view(); }

  // Whether the postmaster that made the board is alive, and has not left it after a crash.
  bool is_running() const;
};

// The running server of a data directory or, if that is empty, all whose boards the caller may read.
// Throws if there is none.
std::vector<Server> find_servers(const std::string& data_directory);

// Likewise, the boards that crashes have left.
std::vector<Server> find_crashed_servers(const std::string& data_directory);

// If the postmaster has made a new board after a crash, switches to it. False while there is none to read.
bool follow_restart(Server& server);

}  // namespace fastpaths
