// Finds the servers and files that pg_fastps reads. `data_directory` is the value of -D. If it is empty,
// these functions search all boards (the extension's shared memory segments) that the user may read. Each
// function throws if it finds nothing.
#pragma once

#include "cli/source/crashed_board.h"
#include "cli/source/live_board.h"

namespace fastpaths {

LiveBoards find_running_servers(const std::string& data_directory);

// Also throws if it finds more than one server.
std::unique_ptr<LiveBoard> find_running_server(const std::string& data_directory);

// Finds the board of each server's latest crash, whether or not the server has restarted since.
CrashedBoards find_crashed_servers(const std::string& data_directory);

// Finds the activity history (the samples of earlier activity) of one server. If the server is running, the
// history is on its board. Otherwise it is on a board that the server left behind, or in the file that the
// server saved in its data directory, whichever is newer.
std::unique_ptr<BlockHistorySource> find_history(const std::string& data_directory);

// Opens the file of --from, which is either an SQLite file from --record or the history that a server saved
// at shutdown.
std::unique_ptr<HistorySource> open_history_file(const std::string& path);

}  // namespace fastpaths
