// What other processes wait for.
#pragma once

#include "server/pg/compat.h"

namespace fastpaths {

// Fills in one for each slot. It reads the PGPROCs without a lock, as pg_stat_activity does.
void read_waits(const Board& board, Wait* waits);

}  // namespace fastpaths
