// Describes a plan that the executor has initialized.
#pragma once

#include "pg/compat.h"
#include "plans/plan_outline.h"

namespace fastpaths {

// Adds the plan's nodes to the outline, and returns the PlanFlags that they give it. This reads only
// relations that the executor has open. It allocates nothing, and visits a limited number of nodes.
uint32_t outline_plan(const QueryDesc& query, PlanOutline& outline);

}  // namespace fastpaths
