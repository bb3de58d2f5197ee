// What other processes wait for, and who makes them wait.
#pragma once

#include "server/backend.h"

namespace fastpaths {

// Reads a PGPROC without a lock, as pg_stat_activity does.
Wait read_wait(uint32_t slot);

// The result of pg_blocking_pids(), an int[]. That takes every partition of the lock table, so ration it.
ArrayType* blocking_pids(int32_t pid);

}  // namespace fastpaths
