// What our two background workers have in common. Neither has a database connection, and so neither has a
// part in barriers that it could hold up.
#pragma once

#include "server/pg/compat.h"

namespace fastpaths {

constexpr const char* kWorkerEntry = "pg_fastpaths_worker";
enum class Job : int32 { kCollect, kFindBlockers };

// For _PG_init.
void register_collector();

// False if max_worker_processes leaves no room.
bool start_blocker_finder(BackgroundWorkerHandle** handle);

// Sleeps, and takes in any change of the settings. False if the worker has been asked to end.
bool rest(std::chrono::microseconds time);

}  // namespace fastpaths
