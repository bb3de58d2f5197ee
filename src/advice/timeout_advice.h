// Declares the advice about statements and sessions that a timeout has ended.
#pragma once

#include "advice/blame_causes.h"

namespace fastpaths {

// `causes` says who blocked the statements that failed.
void add_timeout_advice(const TempVector<BlameCause>& causes, const AdviceContext& context, AdviceRows& rows);

}  // namespace fastpaths
