// Reading a plan for what explains its locks.
#pragma once

#include "model/plan_shape.h"
#include "server/pg/compat.h"

namespace fastpaths {

// Its arrays are in the current memory context.
PlanShape shape_of(const PlannedStmt* plan, PlanAge age);

// That of a plan which is run, if it has had its shape taken lately.
std::optional<PlanShape> remembered_shape(const PlannedStmt* plan);

bool inserts_into(const PlannedStmt* plan, Oid table);

}  // namespace fastpaths
