// Runs --watch, which repeats a report at a fixed interval.
#pragma once

#include "cli/reports/options.h"
#include "cli/source/live_board.h"

namespace fastpaths {

// Returns when the user quits or the output is closed. Continues through a crash restart, but throws when a
// postmaster has exited.
void watch(const LiveBoards& boards, const Options& options);

// Runs --watch with --at or --from, which needs a terminal.
void watch_history(const Options& options);

}  // namespace fastpaths
