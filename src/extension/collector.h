// The collector is the background worker that samples all processes ten times a second. It copies to the
// board what only a server process can read, so that pg_fastps can show it, and it writes the activity
// history.
//
// The collector is absent during crash recovery and shutdown, so no exact count depends on it.
#pragma once

namespace fastpaths {

// Runs the collector's tasks, and returns when the worker has been asked to exit.
void collector_main();

}  // namespace fastpaths
