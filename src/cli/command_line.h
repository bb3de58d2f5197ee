// The options that pg_fastps takes, and its help.
#pragma once

#include "cli/reports/options.h"

namespace fastpaths {

// Empty if there is nothing left to do, as after --help. Throws on a bad call.
std::optional<Options> parse_options(int argc, const char* const* argv);

}  // namespace fastpaths
