// Finding servers.
#pragma once

#include "cli/source/crashed_board.h"
#include "cli/source/live_board.h"

namespace fastpaths {

// The running server of a data directory or, if that is empty, all whose boards the caller may read.
// Throws if there is none.
LiveBoards find_running_servers(const std::string& data_directory);

// The same, and throws if there are several.
std::unique_ptr<LiveBoard> find_running_server(const std::string& data_directory);

// Likewise, the boards that crashes have left.
CrashedBoards find_crashed_servers(const std::string& data_directory);

// The past of one server: on its board if it is running, and otherwise the newest that it has left behind, on
// a board or in its data directory.
std::unique_ptr<BlockHistorySource> find_history(const std::string& data_directory);

// For --from: a recording, or a saved history.
std::unique_ptr<HistorySource> open_history_file(const std::string& path);

}  // namespace fastpaths
