// Reading a plan for what explains its locks.
#pragma once

#include "locks/plan_shape.h"
#include "pg/compat.h"

namespace fastpaths {

// Its arrays are in the current memory context.
PlanShape shape_of(const PlannedStmt* plan, PlanAge age);

constexpr size_t kPlanMemos = 16;
inline size_t memo_index(const PlannedStmt* plan) {
  return static_cast<uint64_t>(plan->queryId) % kPlanMemos;
}

// The same for a plan that is run, which may be remembered from its last run. `plannings` must change
// whenever a plan with its memo_index() is made.
PlanShape shape_of_run(const PlannedStmt* plan, uint32_t plannings);

bool inserts_into(const PlannedStmt* plan, Oid table);

}  // namespace fastpaths
