// Parses the command line of pg_fastps.
#pragma once

#include "cli/reports/options.h"

namespace fastpaths {

// Returns nullopt after it has printed the answer to --help or --version. Throws if the arguments are
// invalid.
std::optional<Options> parse_options(int argc, const char* const* argv);

}  // namespace fastpaths
