// The collector: the background worker that mirrors, for pg_fastps, what only a server process can read.
// Nothing exact depends on it, since it is absent during crash recovery and shutdown.
#pragma once

namespace fastpaths {

// Does the duties of duty.h. Returns when the worker has been asked to end.
void collect();

}  // namespace fastpaths
