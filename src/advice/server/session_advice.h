// Produces the rows of pg_fast_advice() that are about sessions rather than about the lock manager.
#pragma once

#include "advice/advice.h"
#include "advice/server/window_totals.h"

namespace fastpaths {

// Appends the advice about frequent connections, blocking sessions and page tables, in no particular order.
// Rows about sessions that the caller may not see are left out.
void add_session_advice(const WindowTotals& totals, Vector<Advice>& rows);

}  // namespace fastpaths
