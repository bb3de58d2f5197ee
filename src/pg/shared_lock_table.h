// How full the server's shared lock table is, who fills it, and what a larger one would take.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// It takes none of the table's locks. The first call in a process raises an error if the table is not as
// expected.
uint64_t lock_table_used();

// These two neither wait, allocate nor raise. They leave out a part of the table that stays busy.
struct OwnHolds {
  uint64_t all, advisory;
};
OwnHolds count_own_holds();
LockTableUsage count_lock_table_usage();

// The shared memory that depends on max_locks_per_transaction.
uint64_t lock_memory(uint64_t setting, bool slots_follow_setting);

}  // namespace fastpaths
