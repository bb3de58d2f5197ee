// Reading a plan for what explains its locks.
#pragma once

#include "model/plan_shape.h"
#include "server/pg/compat.h"

namespace fastpaths {

// Its arrays are in the current memory context.
PlanShape shape_of(const PlannedStmt* plan, PlanAge age);

// The same for a plan that is run, which may be remembered from its last run. `plannings` must change
// whenever a query with its id is planned.
constexpr size_t kPlanMemos = 16;
PlanShape shape_of_run(const PlannedStmt* plan, uint32_t plannings);

bool inserts_into(const PlannedStmt* plan, Oid table);

}  // namespace fastpaths
