// Reads from a finished plan which relations the plan locks, and why. It looks at no system catalog, because
// that would take further locks.
#pragma once

#include "locks/plan_shape.h"
#include "pg/compat.h"

namespace fastpaths {

// The arrays of the result are allocated in the current memory context.
PlanShape read_plan_shape(const PlannedStmt* plan, PlanAge age);

// Whether the plan has an INSERT into the table, or a MERGE with an INSERT action. Either can be inside WITH.
bool inserts_into(const PlannedStmt* plan, Oid table);

}  // namespace fastpaths
