// Finding servers.
#pragma once

#include "cli/source/source.h"

namespace fastpaths {

// The running server of a data directory or, if that is empty, all whose boards the caller may read.
// Throws if there is none.
Sources find_running_servers(const std::string& data_directory);

// Likewise, the boards that crashes have left.
Sources find_crashed_servers(const std::string& data_directory);

// The one server that has a past to tell: running or, if it is down or still recovering, as its crash left
// it.
std::unique_ptr<Source> find_past(const std::string& data_directory);

}  // namespace fastpaths
