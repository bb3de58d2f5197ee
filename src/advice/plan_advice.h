// Declares the advice about statements that have become much slower with a new plan.
#pragma once

#include "advice/wait_advice.h"

namespace fastpaths {

// Returns the statements whose time these rows account for.
ExplainedStatements add_plan_advice(const AdviceContext& context, AdviceRows& rows);

}  // namespace fastpaths
