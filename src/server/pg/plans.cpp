// See plans.h.
#include "server/pg/plans.h"

#include "server/pg/containers.h"
#include "server/pg/lists.h"

namespace fastpaths {
namespace {

constexpr uint64 kLeastPartitions = 3;

template <class T>
const T* as(const void* node) {
  return static_cast<const T*>(node);
}

const List* more_children(const Plan* node) {
  switch (nodeTag(node)) {
    case T_Append: return as<Append>(node)->appendplans;
    case T_MergeAppend: return as<MergeAppend>(node)->mergeplans;
    case T_BitmapAnd: return as<BitmapAnd>(node)->bitmapplans;
    case T_BitmapOr: return as<BitmapOr>(node)->bitmapplans;
    case T_CustomScan: return as<CustomScan>(node)->custom_plans;
    case T_SubqueryScan: return list_make1(as<SubqueryScan>(node)->subplan);
    default: return NIL;
  }
}

// Without recursion, so that no plan is too deep for us that was not for the planner.
template <class Visit>
void for_each_node(const PlannedStmt* plan, Visit visit) {
  for (List* stack = lappend(list_copy(plan->subplans), plan->planTree); stack != NIL;) {
    const auto* node = as<Plan>(llast(stack));
    stack = list_delete_last(stack);
    if (node == nullptr) continue;
    visit(node);
    for (Plan* child : {node->lefttree, node->righttree})
      if (child != nullptr) stack = lappend(stack, child);
    if (const List* more = more_children(node)) stack = list_concat(stack, more);
  }
}

bool has_external_parameter(Node* node, void* /*unused*/) {
  if (node == nullptr) return false;
  return IsA(node, Param) ? as<Param>(node)->paramkind == PARAM_EXTERN
                          : any_child(node, has_external_parameter);
}

// A custom plan has constants in place of parameters, so only a generic one can answer yes.
bool prunes_by_parameter(const PartitionedRelPruneInfo* table) {
  for (const auto* step : Each<Node>(table->initial_pruning_steps))
    if (IsA(step, PartitionPruneStepOp) &&
        has_external_parameter(reinterpret_cast<Node*>(as<PartitionPruneStepOp>(step)->exprs), nullptr))
      return true;
  return false;
}

template <class Visit>
void for_each_pruned_table(const PlannedStmt* plan, Visit visit) {
  for_each_node(plan, [&](const Plan* node) {
    const PartitionPruneInfo* pruning = IsA(node, Append) ? run_time_pruning(plan, as<Append>(node))
                                        : IsA(node, MergeAppend)
                                            ? run_time_pruning(plan, as<MergeAppend>(node))
                                            : nullptr;
    for (const List* hierarchy : Each<List>(pruning != nullptr ? pruning->prune_infos : NIL))
      for (const auto* table : Each<PartitionedRelPruneInfo>(hierarchy)) visit(table);
  });
}

Span<Tree> find_trees(const PlannedStmt* plan) {
  if (plan->appendRelations == NIL) return {};
  // Both by position in the range table.
  const int size = list_length(plan->rtable) + 1;
  auto* parents = static_cast<Index*>(palloc0(size * sizeof(Index)));
  auto* trees = static_cast<Tree*>(palloc0(size * sizeof(Tree)));
  const auto entry = [&](Index index) { return rt_fetch(static_cast<int>(index), plan->rtable); };
  const auto tree_of = [&](Index index) -> Tree& {
    Index top = index;
    while (parents[top] != 0) top = parents[top];
    while (index != top) index = std::exchange(parents[index], top);  // so that no path is climbed twice
    trees[top].root = entry(top)->relid;
    return trees[top];
  };

  // The branches of a UNION ALL are here too, without a parent table.
  for (const auto* link : Each<AppendRelInfo>(plan->appendRelations))
    if (OidIsValid(link->parent_reloid)) parents[link->child_relid] = link->parent_relid;
  int other_tables = 0;
  for (int index = 1; index < size; ++index) {
    const RangeTblEntry* table = entry(index);
    if (table->rtekind != RTE_RELATION || table->inh) continue;
    if (parents[index] == 0)
      ++other_tables;
    else if (Tree& tree = tree_of(index);
             table->relid != tree.root)  // a parent by inheritance is its own child
      ++tree.partitions;
  }
  for_each_pruned_table(plan, [&](const PartitionedRelPruneInfo* table) {
    if (prunes_by_parameter(table)) tree_of(table->rtindex).prunes_by_parameter = true;
  });

  const Tree* end = std::remove_if(trees, trees + size,
                                   [](const Tree& tree) { return tree.partitions < kLeastPartitions; });
  uint64 partitions = 0;
  for (const Tree* tree = trees; tree != end; ++tree) partitions += tree->partitions;
  return {trees, partitions >= static_cast<uint64>(other_tables) ? end : trees};
}

Span<Oid> find_scanned_indexes(const PlannedStmt* plan) {
  Vector<Oid> indexes;
  for_each_node(plan, [&](const Plan* node) {
    if (IsA(node, IndexScan)) indexes.push_back(as<IndexScan>(node)->indexid);
    if (IsA(node, IndexOnlyScan)) indexes.push_back(as<IndexOnlyScan>(node)->indexid);
    if (IsA(node, BitmapIndexScan)) indexes.push_back(as<BitmapIndexScan>(node)->indexid);
  });
  std::sort(indexes.begin(), indexes.end());
  return {indexes.begin(), indexes.end()};
}

}  // namespace

PlanShape shape_of(const PlannedStmt* plan, bool just_made) {
  return {just_made, find_trees(plan), just_made ? find_scanned_indexes(plan) : Span<Oid>{}};
}

}  // namespace fastpaths
