// The blocker finder: the background worker that mirrors, for pg_fastps, who blocks whom. To see that it has
// to queue for the lock table like everybody else, so it may fall behind.
//
// It runs only while somebody has waited long for a lock, and so takes a worker's slot from parallel queries
// only then.
#pragma once

#include "board/records.h"

namespace fastpaths {

// Both the wait that is worth a worker, and the time between two looks or two starts.
constexpr int64_t kFinderInterval = kMicrosPerSecond;

// `waits` has one for each slot.
bool any_waits_long(const Wait* waits, Timestamp now);

// The worker's life.
void find_blockers();

}  // namespace fastpaths
