// Produces the rows of pg_fast_advice() that are about locks.
#pragma once

#include "advice/advice.h"
#include "advice/server/window_totals.h"

namespace fastpaths {

// Appends the advice about overflows of the fast-path slots, a full lock table, and waits on
// LWLock:LockManager, in no particular order.
void add_lock_advice(const WindowTotals& totals, Vector<Advice>& rows);

}  // namespace fastpaths
