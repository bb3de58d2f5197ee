// Declares the advice about waits for heavyweight locks and buffer pins.
#pragma once

#include "advice/blame_causes.h"

namespace fastpaths {

// Adds a row for each cause. Deadlocks, replay and synchronous standbys have more evidence than the blame, so
// error_advice.h and wait_advice.h write their rows.
void add_blame_advice(const TempVector<BlameCause>& causes, const AdviceContext& context, AdviceRows& rows);

bool is_serious(const BlameCause& cause, const AdviceContext& context);

}  // namespace fastpaths
