// pg_fastps --record: follows a server through its stops, crashes and starts, and records its past.
#pragma once

#include "cli/reports/options.h"

namespace fastpaths {

// Returns when it is interrupted, or with --once when it has copied what there is. It waits for a server that
// is down, and throws if anything else keeps it from recording.
void run_recorder(const Options& options);

}  // namespace fastpaths
