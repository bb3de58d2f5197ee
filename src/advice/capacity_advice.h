// Declares the advice about the server's capacity for locks: how far to raise max_locks_per_transaction, and
// which requests keep the shared lock table busy.
#pragma once

#include "advice/evidence.h"

namespace fastpaths {

const char* set_max_locks_sql(uint64_t max_locks);

// Returns, as text, how much shared memory it would add to raise max_locks_per_transaction to `max_locks`.
const char* added_memory_text(const LockSettings& settings, uint64_t max_locks, bool slots_follow_setting);

// Recommends the smallest max_locks_per_transaction that gives nearly all transactions enough fast-path
// slots. Returns nothing if more slots would not help, or if only a few very large transactions need them.
std::optional<Advice> advise_more_slots(const Workload& workload);

// Returns the number of requests that went to the shared lock table for a reason other than an overflow. An
// overflow is a weak lock request that found no free fast-path slot.
uint64_t non_overflow_shared_requests(const Counts& totals);

// Returns the row for the waits on LWLock:LockManager that are not attributed to any statement's overflows.
// The row names the most frequent type of request to the shared lock table. `waited_ms` must not be zero.
Advice advise_on_shared_locks(uint64_t waited_ms, const Workload& workload);

// While at least this many processes wait for heavyweight locks, waits on LWLock:LockManager are attributed
// to deadlock checks. Each waiter runs one check, and each check walks the whole queue.
constexpr uint64_t kLongLockQueue = 32;

// `waited_ms` is the time spent on LWLock:LockManager while at least kLongLockQueue processes were queued.
Advice advise_on_deadlock_checks(uint64_t waited_ms, uint64_t longest_queue, const Workload& workload);

// Returns the row for the overflows that could not be attributed to a relation, because our table of
// relations in shared memory was full.
Advice advise_on_unattributed(uint64_t overflows);

}  // namespace fastpaths
