// Implements pg_fastps --record, which continuously copies a server's activity history (its samples of
// earlier activity) into an SQLite file. Recording continues across shutdowns, crashes and restarts of the
// server.
#pragma once

#include "cli/reports/options.h"

namespace fastpaths {

// Records until SIGINT or SIGTERM arrives. With --once, it copies the existing history and returns. It waits
// while the server is down, and throws if anything else prevents recording.
void run_recorder(const Options& options);

}  // namespace fastpaths
