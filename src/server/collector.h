// The collector: one background worker that drains the spike queues and mirrors, for pg_fastps, what only a
// server process can read. Nothing exact depends on it, since it is absent during crash recovery and
// shutdown.
#pragma once

namespace fastpaths {

void register_collector();

}  // namespace fastpaths
