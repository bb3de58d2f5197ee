// The planner and executor hooks call these functions to find out why a statement needs so many locks. The
// functions reduce a plan to its "shape", a summary of the tables and indexes that the plan locks.
#pragma once

#include "locks/plan_shape.h"
#include "pg/compat.h"

namespace fastpaths {

// If lock requests have overflowed the fast-path slots and are not diagnosed yet, gives the shape of this
// plan to the LockTracker, which diagnoses them.
void examine_plan_for_overflows(const PlannedStmt* plan, PlanAge age);

// Called for each new plan. The new plan may have the address of a freed plan whose shape is still cached.
void invalidate_cached_plan_shape(const PlannedStmt* plan);

// Calls the LockTracker's plan listener, which must be set, with the shape of this plan.
void notify_plan_listener(const PlannedStmt* plan);

}  // namespace fastpaths
