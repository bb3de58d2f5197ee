// What our two background workers have in common. Neither has a database connection, and so neither has a
// part in barriers that it could hold up.
#pragma once

#include "server/pg/compat.h"

namespace fastpaths {

// Once, in the postmaster.
void register_collector();

// False if max_worker_processes leaves no room.
bool start_blocker_finder(BackgroundWorkerHandle** handle);

// Sleeps, and takes in any change of the settings. False if the worker has been asked to end.
bool rest(long milliseconds);

}  // namespace fastpaths
