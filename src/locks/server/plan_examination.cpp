// Computes the PlanShape of a plan in a memory context of its own, and passes it to the LockTracker or a
// listener.
#include "locks/server/plan_examination.h"

#include "extension/core/globals.h"
#include "locks/server/plans.h"

namespace fastpaths {
namespace {

PlanListener plan_listener;

// For each entry of the cache of plan shapes, the number of plans that have been made for that entry.
std::array<uint32_t, kPlanMemos> plans_made;

// A function can start a cached plan millions of times in one memory context, so the shape must be freed at
// once.
void with_plan_shape(const PlannedStmt* plan, PlanAge age, void (*use_shape)(const PlanShape&)) {
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "pg_fastpaths plan", ALLOCSET_DEFAULT_SIZES);
  MemoryContext old_context = MemoryContextSwitchTo(scratch);
  if (age == PlanAge::kRun) {
    use_shape(shape_of_run(plan, plans_made[memo_index(plan)]));
  } else {
    use_shape(shape_of(plan, age));
  }
  MemoryContextSwitchTo(old_context);
  MemoryContextDelete(scratch);
}

}  // namespace

void examine_plan_if_needed(const PlannedStmt* plan, PlanAge age) {
  // A parallel worker has only a part of the plan, so its leader finds the cause of the worker's overflows.
  if (!backend.locks().needs_plan() || IsParallelWorker()) return;
  with_plan_shape(plan, age, [](const PlanShape& shape) { backend.locks().examine_plan(shape); });
}

void invalidate_cached_plan_shape(const PlannedStmt* plan) { ++plans_made[memo_index(plan)]; }

void set_plan_listener(PlanListener listener) { plan_listener = listener; }

void notify_plan_listener(const PlannedStmt* plan) {
  if (plan_listener != nullptr) with_plan_shape(plan, PlanAge::kRun, plan_listener);
}

}  // namespace fastpaths
