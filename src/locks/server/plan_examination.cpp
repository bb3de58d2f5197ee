// Computes the "shape" of a plan (a summary of the tables and indexes that it locks), and passes the shape to
// the LockTracker or to a listener.
//
// The shapes of the plans that ran most recently are cached. Walking a large prepared plan at each execution
// would cost more than counting its locks does.
#include "locks/server/plan_examination.h"

#include "extension/core/globals.h"
#include "locks/server/origin.h"
#include "locks/server/plans.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

// ---- The cache of plan shapes ----

constexpr size_t kCachedShapes = 16;

size_t shape_cache_index(const PlannedStmt* plan) {
  return static_cast<uint64_t>(plan->queryId) % kCachedShapes;
}

// For each cache entry, how many plans with that cache index the planner has made. The count is part of a
// plan's fingerprint, so each new plan invalidates the cache entry at its index.
std::array<uint32_t, kCachedShapes> plans_made;

// Identifies a plan. The address alone is not enough, because it may have belonged to a plan that was freed.
[[gnu::hot]] auto plan_fingerprint(const PlannedStmt* plan) {
  const Oid last_relid =
      plan->rtable != NIL ? node_as<RangeTblEntry>(llast(plan->rtable))->relid : InvalidOid;
  return std::tuple(plan, plans_made[shape_cache_index(plan)], plan->queryId, list_length(plan->rtable),
                    last_relid, plan->planTree->total_cost);
}
using PlanFingerprint = decltype(plan_fingerprint(nullptr));

// The members of a PlanShape that are the same at each execution of a plan.
struct CachedShape {
  PlanFingerprint fingerprint;
  uint32_t view;
  uint32_t table_count;
  uint32_t tree_count;
  std::array<PartitionTree, kMaxPartitionTrees> trees;
};
CachedShape* shape_cache;  // an array of kCachedShapes, which is allocated at its first use

[[gnu::hot]] PlanShape shape_of_running_plan(const PlannedStmt* plan) {
  if (shape_cache == nullptr) shape_cache = allocate_forever<CachedShape>(kCachedShapes);
  CachedShape& cached = shape_cache[shape_cache_index(plan)];
  const bool is_cached = plan->queryId != 0 && cached.fingerprint == plan_fingerprint(plan);
  if (is_cached) {
    PlanShape shape{};
    shape.age = PlanAge::kPossiblyCached;
    shape.view = cached.view;
    shape.table_count = cached.table_count;
    shape.trees = {cached.trees.data(), cached.trees.data() + cached.tree_count};
    shape.origin = origin_of_query();
    return shape;
  }

  const PlanShape shape = read_plan_shape(plan, PlanAge::kPossiblyCached);
  cached.fingerprint = plan_fingerprint(plan);
  cached.view = shape.view;
  cached.table_count = shape.table_count;
  cached.tree_count = shape.trees.size();
  std::copy(shape.trees.begin(), shape.trees.end(), cached.trees.begin());
  return shape;
}

// ---- Passing a shape on ----

// Calls use_shape() with the shape of the plan, and frees the shape at once. A function can start a cached
// plan millions of times before the current memory context is reset.
[[gnu::hot]] void with_plan_shape(const PlannedStmt* plan, PlanAge age, void (*use_shape)(const PlanShape&)) {
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "pg_fastpaths plan", ALLOCSET_DEFAULT_SIZES);
  MemoryContext old_context = MemoryContextSwitchTo(scratch);
  use_shape(age == PlanAge::kPossiblyCached ? shape_of_running_plan(plan) : read_plan_shape(plan, age));
  MemoryContextSwitchTo(old_context);
  MemoryContextDelete(scratch);
}

}  // namespace

[[gnu::hot]] void examine_plan_for_overflows(const PlannedStmt* plan, PlanAge age) {
  // A parallel worker has only a part of the plan, so its leader finds out why the worker ran out of
  // fast-path slots.
  if (!backend.locks().needs_plan() || IsParallelWorker()) return;
  with_plan_shape(plan, age, [](const PlanShape& shape) { backend.locks().examine_plan(shape); });
}

[[gnu::hot]] void invalidate_cached_plan_shape(const PlannedStmt* plan) {
  ++plans_made[shape_cache_index(plan)];
}

void notify_plan_listener(const PlannedStmt* plan) {
  with_plan_shape(plan, PlanAge::kPossiblyCached, backend.locks().plan_listener());
}

}  // namespace fastpaths
