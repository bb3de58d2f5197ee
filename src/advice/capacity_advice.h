// The advice about the room for locks: max_locks_per_transaction, and what else goes to the shared table.
#pragma once

#include "advice/evidence.h"

namespace fastpaths {

// For a statement that found no room.
Words about_exhaustion(const Evidence& evidence, const Workload& workload);

// For more slots, if they would serve the steady workload.
std::optional<Advice> advise_more_slots(const Workload& workload);

// The requests to the shared table that are not overflows.
uint64_t other_shared_requests(const Counts& totals);

// For time on LWLock:LockManager that no statement's overflows explain. There must be some.
Advice advise_on_shared_locks(uint64_t waited_ms, const Workload& workload);

Advice advise_on_unattributed(uint64_t overflows);

}  // namespace fastpaths
