// The collector is the background worker that samples all processes ten times a second. Some state, such as
// wait events, can be read only by a server process. The collector copies that state to our shared memory,
// where the pg_fastps program can read it. It also stores its samples there, as the activity history.
//
// The collector is absent during crash recovery and shutdown, so any count that must be exact is kept by the
// backends themselves.
#pragma once

namespace fastpaths {

// Runs the collector's tasks, and returns when the worker has been asked to exit.
void collector_main();

}  // namespace fastpaths
