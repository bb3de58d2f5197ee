// The rows of advice about connections, page tables, and those who held others up.
#pragma once

#include "advice/advice.h"
#include "advice/server/window_totals.h"

namespace fastpaths {

void add_other_advice(const WindowTotals& recent, Vector<Advice>& rows);

}  // namespace fastpaths
