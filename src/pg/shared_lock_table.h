// Measures the server's shared lock table: how full it is, which processes fill it, and how much memory a
// larger one would take. The shared lock table consists of two hash tables, one of LOCKs and one of
// PROCLOCKs.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Returns how full the table is: the number of LOCKs or half the number of PROCLOCKs, whichever is greater.
// This takes no partition's LWLock. The first call in a process takes ShmemIndexLock to find the two hash
// tables, and raises an error if they do not have the expected sizes.
uint64_t count_used_lock_entries();

// How many PROCLOCKs this process has.
struct OwnProcLockCounts {
  uint64_t total;
  uint64_t advisory;
};

// These two functions run in the middle of a lock request that has failed, so they do not wait, allocate or
// raise an error. They acquire the partitions' LWLocks and TwoPhaseStateLock only conditionally. If one of
// those LWLocks stays busy, the entries that it protects are left out of the count.
OwnProcLockCounts count_own_proclocks();
LockTableUsage count_lock_table_usage();

LockSettings read_lock_settings();

}  // namespace fastpaths
