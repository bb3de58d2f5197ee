// Finds out how large each process's temporary files are, by looking at the server's directories.
#pragma once

#include "cli/source/process_row.h"

namespace fastpaths {

// Returns nothing if the process is not visible, or if the directories cannot be read.
std::optional<int64_t> temporary_bytes_of(const ProcessRow& row);

}  // namespace fastpaths
