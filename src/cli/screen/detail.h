// All that is known of one process, for the live screen.
#pragma once

#include "cli/source/source.h"

namespace fastpaths {

// Lines of at most this width.
std::vector<std::string> describe_process(const Row& row, const std::vector<TimedTitle>& titles,
                                          size_t width);

}  // namespace fastpaths
