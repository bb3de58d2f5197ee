// The rows of advice about locks.
#pragma once

#include "advice/advice.h"
#include "advice/server/window_totals.h"

namespace fastpaths {

void add_lock_advice(const WindowTotals& recent, Vector<Advice>& rows);

}  // namespace fastpaths
