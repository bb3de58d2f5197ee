// Why a data directory has no board.
#pragma once

#include <string>

namespace fastpaths {

// Throws the Failure that says so. `path` is where the board would be.
[[noreturn]] void explain_missing_board(const std::string& data_directory, const std::string& path);

}  // namespace fastpaths
