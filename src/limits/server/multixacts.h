// Measures how many MultiXacts the server creates, and how old the oldest is.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

struct MultiXactCounters {
  MultiXactId next;
  MultiXactOffset next_member;
  uint64_t oldest_age;
};

// Returns nothing until the server has read its checkpoint. This takes MultiXactGenLock in shared mode.
std::optional<MultiXactCounters> read_multixact_counters();

// Updates the MultiXactSummary on the board (our shared memory segment). The collector, our sampling
// background worker, must not wait for that lock, so the blocker finder calls this.
void measure_multixacts();

}  // namespace fastpaths
