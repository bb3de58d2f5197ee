// The collector: the background worker that drains the spike queues and mirrors, for pg_fastps, what only a
// server process can read. Nothing exact depends on it, since it is absent during crash recovery and
// shutdown.
//
// It never touches the lock table, which is jammed just when its heartbeat and its mirror matter most.
#pragma once

namespace fastpaths {

// Returns when the worker has been asked to end.
void collect();

}  // namespace fastpaths
