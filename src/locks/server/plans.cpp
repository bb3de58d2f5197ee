// Walks the nodes and the range table of a plan, to find its tables, indexes and partition trees. A "tree" is
// a partitioned table or an inheritance parent, together with its descendants.
#include "locks/server/plans.h"

#include "locks/server/origin.h"
#include "locks/server/plan_conditions.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

// ---- Walking a plan ----

// Returns the children that a node has besides lefttree and righttree.
const List* extra_children(const Plan* node) {
  switch (nodeTag(node)) {
    case T_Append: return node_as<Append>(node)->appendplans;
    case T_MergeAppend: return node_as<MergeAppend>(node)->mergeplans;
    case T_BitmapAnd: return node_as<BitmapAnd>(node)->bitmapplans;
    case T_BitmapOr: return node_as<BitmapOr>(node)->bitmapplans;
    case T_CustomScan: return node_as<CustomScan>(node)->custom_plans;
    case T_SubqueryScan: return list_make1(node_as<SubqueryScan>(node)->subplan);
    default: return NIL;
  }
}

// Calls visit(node) for each node of the plan and of its subplans. It does not recurse, so it cannot run out
// of stack on a plan that the planner was able to make.
template <class Visit>
void for_each_plan_node(const PlannedStmt* plan, Visit visit) {
  Vector<const Plan*> stack;
  const auto push = [&](const Plan* node) {
    if (node != nullptr) stack.push_back(node);
  };
  for (const auto* subplan : ListElements<Plan>(plan->subplans)) push(subplan);
  push(plan->planTree);
  while (!stack.empty()) {
    const Plan* node = stack[stack.size() - 1];
    stack.resize(stack.size() - 1);
    visit(node);
    push(node->lefttree);
    push(node->righttree);
    for (const auto* child : ListElements<Plan>(extra_children(node))) push(child);
  }
}

bool is_table_scan(const Plan* node) {
  return IsA(node, SeqScan) || IsA(node, IndexScan) || IsA(node, IndexOnlyScan) ||
         IsA(node, BitmapHeapScan) || IsA(node, SampleScan) || IsA(node, ForeignScan);
}

bool is_join(const Plan* node) { return IsA(node, NestLoop) || IsA(node, HashJoin) || IsA(node, MergeJoin); }

bool is_view(const RangeTblEntry* entry) {
  return OidIsValid(entry->relid) && entry->relkind == RELKIND_VIEW;
}

// Whether the entry is a table that the planner has not expanded into partitions or inheritance children.
bool is_plain_table(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_RELATION && !entry->inh && !is_view(entry);
}

// ---- Partition trees ----

// A tree with fewer partitions in the plan is ignored. If so few partitions fill the fast-path slots, the
// cause is the number of their indexes.
constexpr uint32_t kMinPartitionsInTree = 3;

// The limit for inheritance is lower, because the planner locks every child, even one that it then excludes.
constexpr uint32_t kMinChildrenInInheritanceTree = 2;

// Rebuilds the partition and inheritance trees of a plan from PlannedStmt.appendRelations, which links each
// child table to its parent. Tables are identified by their range table index, which starts at 1. Below,
// "partition" includes an inheritance child.
class PartitionTreeFinder {
 public:
  explicit PartitionTreeFinder(const PlannedStmt* plan)
      : plan_(plan),
        array_size_(list_length(plan->rtable) + 1),
        parent_links_(allocate<const AppendRelInfo*>(array_size_)),
        tables_(allocate<TableInfo>(array_size_)) {
    // appendRelations has each parent before its children. It also has the branches of each UNION ALL, which
    // have no parent table. The second loop needs the final numbers of children from the first.
    for (const auto* link : ListElements<AppendRelInfo>(plan->appendRelations))
      if (OidIsValid(link->parent_reloid)) link_to_parent(link);
    for (const auto* link : ListElements<AppendRelInfo>(plan->appendRelations))
      if (OidIsValid(link->parent_reloid)) count_partition(link);
  }

  // Returns the largest trees, or none if partitions are only a small part of the plan.
  Span<PartitionTree> find_trees() {
    drop_small_trees();
    if (roots_.empty()) return {};
    const Vector<const Join*> joins = find_scans_and_joins();
    sort_roots();
    if (!has_large_share_of_partitions()) return {};

    Vector<PartitionTree> trees;
    const uint32_t partitions_of_first = tables_[roots_[0]].partitions;
    for (const Index root : roots_) {
      if (trees.size() == kMaxPartitionTrees) break;
      // A tree with under a quarter of the first tree's partitions is left out.
      const bool is_negligible = tables_[root].partitions * 4 < partitions_of_first;
      const auto is_same_table = [&](const PartitionTree& tree) { return tree.root == entry(root)->relid; };
      if (is_negligible || std::any_of(trees.begin(), trees.end(), is_same_table)) continue;
      trees.push_back(describe_tree(root, joins));
    }
    return {trees.begin(), trees.end()};
  }

 private:
  struct TableInfo {
    Index root;                      // zero if the table is in no tree; a root has its own index here
    uint32_t children;               // the direct children that the plan has
    uint32_t children_of_ancestors;  // the sum of `children` over all ancestors of this table

    // The remaining members are used only for a root.
    uint32_t partitions;
    Index example_partition;  // the partition with the highest children_of_ancestors
    const Scan* scan;         // the scan of any one partition, or null
  };

  const RangeTblEntry* entry(Index table) const { return rt_fetch(static_cast<int>(table), plan_->rtable); }
  bool uses_inheritance(Index root) const { return entry(root)->relkind != RELKIND_PARTITIONED_TABLE; }
  Index parent_index(Index table) const { return parent_links_[table]->parent_relid; }

  // TimescaleDB expands a hypertable itself, and chooses the chunks before it locks them. It marks such a
  // table by setting ctename, which the server leaves null for a table.
  OverflowCause cause_of_tree(Index root) const {
    if (!uses_inheritance(root)) return kManyPartitions;
    return entry(root)->ctename != nullptr ? kManyChunks : kManyInheritanceChildren;
  }

  void link_to_parent(const AppendRelInfo* link) {
    TableInfo& parent = tables_[link->parent_relid];
    if (parent.root == 0) {
      parent.root = link->parent_relid;
      roots_.push_back(parent.root);
    }
    ++parent.children;
    parent_links_[link->child_relid] = link;
    tables_[link->child_relid].root = parent.root;
  }

  // Counts the child of this link in the totals of its root, if the child is a leaf.
  void count_partition(const AppendRelInfo* link) {
    const TableInfo& parent = tables_[link->parent_relid];
    TableInfo& child = tables_[link->child_relid];
    child.children_of_ancestors = parent.children_of_ancestors + parent.children;

    const bool is_subpartitioned = entry(link->child_relid)->inh;
    // The planner lists an inheritance parent as a child of itself, to scan the parent's own rows.
    const bool is_parent_itself = entry(link->child_relid)->relid == link->parent_reloid;
    if (is_subpartitioned || is_parent_itself) return;

    TableInfo& root = tables_[child.root];
    ++root.partitions;
    if (child.children_of_ancestors >= tables_[root.example_partition].children_of_ancestors)
      root.example_partition = link->child_relid;
  }

  void drop_small_trees() {
    const auto is_large_enough = [&](Index root) {
      const uint32_t minimum = uses_inheritance(root) ? kMinChildrenInInheritanceTree : kMinPartitionsInTree;
      return tables_[root].partitions >= minimum;
    };
    const Index* end_of_large = std::partition(roots_.begin(), roots_.end(), is_large_enough);
    roots_.resize(end_of_large - roots_.begin());
  }

  // Sets the `scan` of each root, and returns all joins of the plan.
  Vector<const Join*> find_scans_and_joins() {
    Vector<const Join*> joins;
    for_each_plan_node(plan_, [&](const Plan* node) {
      if (is_join(node)) joins.push_back(node_as<Join>(node));
      if (!is_table_scan(node)) return;
      const Index root = tables_[node_as<Scan>(node)->scanrelid].root;
      if (root != 0) tables_[root].scan = node_as<Scan>(node);
    });
    return joins;
  }

  // Sorts scanned trees before unscanned trees, and then larger trees before smaller trees. The planner's
  // optimization of min() and max() leaves a table in the range table twice, and only one of the two entries
  // is scanned.
  void sort_roots() {
    const auto rank = [&](Index root) {
      return std::pair(tables_[root].scan != nullptr, tables_[root].partitions);
    };
    std::sort(roots_.begin(), roots_.end(), [&](Index a, Index b) { return rank(a) > rank(b); });
  }

  // Whether there are at least half as many partitions as tables outside any tree.
  bool has_large_share_of_partitions() const {
    uint64_t partitions = 0;
    for (const Index root : roots_) partitions += tables_[root].partitions;
    uint64_t other_tables = 0;
    for (Index table = 1; table < array_size_; ++table)
      if (tables_[table].root == 0 && is_plain_table(entry(table))) ++other_tables;
    return partitions * 2 >= other_tables;
  }

  // Returns how many children the plan locks of each ancestor of the partition, indexed by the ancestor's
  // depth.
  LockedChildCounts locked_child_counts_above(Index partition, Index root) const {
    size_t depth = 0;
    for (Index table = partition; table != root; table = parent_index(table)) ++depth;
    LockedChildCounts locked_child_counts{};
    for (Index table = partition; table != root; table = parent_index(table)) {
      --depth;
      locked_child_counts.set(depth, tables_[parent_index(table)].children);
    }
    return locked_child_counts;
  }

  PartitionTree describe_tree(Index root, const Vector<const Join*>& joins) const {
    const TableInfo& root_info = tables_[root];
    PartitionTree tree{};
    tree.root = entry(root)->relid;
    tree.partitions = root_info.partitions;
    if (entry(root)->alias == nullptr) tree.root_name.assign(entry(root)->eref->aliasname);
    tree.cause = cause_of_tree(root);
    tree.is_written = entry(root)->rellockmode == RowExclusiveLock;
    tree.example_partition = entry(root_info.example_partition)->relid;
    tree.locked_child_counts = locked_child_counts_above(root_info.example_partition, root);
    tree.conditions = find_conditions_on_table({root, root_info.scan, parent_links_}, joins);
    return tree;
  }

  const PlannedStmt* plan_;
  Index array_size_;  // of the next two arrays, which are indexed by range table index
  const AppendRelInfo** parent_links_;
  TableInfo* tables_;
  Vector<Index> roots_;
};

// ---- Tables, indexes and views ----

// Sorts the values in place, and returns them without duplicates.
template <class T>
Span<T> sorted_distinct(const Vector<T>& values) {
  if (!std::is_sorted(values.begin(), values.end())) std::sort(values.begin(), values.end());
  return {values.begin(), std::unique(values.begin(), values.end())};
}

Span<Oid> find_plain_tables(const PlannedStmt* plan) {
  Vector<Oid> tables;
  for (const auto* entry : ListElements<RangeTblEntry>(plan->rtable))
    if (is_plain_table(entry)) tables.push_back(entry->relid);
  return sorted_distinct(tables);
}

Span<Oid> find_scanned_indexes(const PlannedStmt* plan) {
  Vector<Oid> indexes;
  for_each_plan_node(plan, [&](const Plan* node) {
    if (IsA(node, IndexScan)) indexes.push_back(node_as<IndexScan>(node)->indexid);
    if (IsA(node, IndexOnlyScan)) indexes.push_back(node_as<IndexOnlyScan>(node)->indexid);
    if (IsA(node, BitmapIndexScan)) indexes.push_back(node_as<BitmapIndexScan>(node)->indexid);
  });
  return sorted_distinct(indexes);
}

// Counts the different pairs of a relation and a lock mode in the range table.
uint32_t count_range_table_locks(const PlannedStmt* plan) {
  Vector<uint64_t> locks;
  for (const auto* entry : ListElements<RangeTblEntry>(plan->rtable)) {
    if (!OidIsValid(entry->relid)) continue;
    const uint64_t relid_and_mode = uint64_t{entry->relid} * MaxLockMode + entry->rellockmode;
    locks.push_back(relid_and_mode);
  }
  return sorted_distinct(locks).size();
}

// Whether the plan writes to a table, and does so only by DELETE.
bool writes_only_by_delete(const PlannedStmt* plan) {
  if (!OidIsValid(first_result_relation(plan))) return false;
  bool has_other_write = false;
  for_each_plan_node(plan, [&](const Plan* node) {
    if (IsA(node, ModifyTable) && node_as<ModifyTable>(node)->operation != CMD_DELETE) has_other_write = true;
  });
  return !has_other_write;
}

Oid outermost_view(const PlannedStmt* plan) {
  for (const auto* entry : ListElements<RangeTblEntry>(plan->rtable))
    if (is_view(entry)) return entry->relid;
  return InvalidOid;
}

bool can_insert_rows(const ModifyTable* node) {
  if (node->operation == CMD_INSERT) return true;
  for (const auto* actions : ListElements<List>(node->mergeActionLists)) {
    for (const auto* action : ListElements<MergeAction>(actions))
      if (action->commandType == CMD_INSERT) return true;
  }
  return false;
}

}  // namespace

PlanShape read_plan_shape(const PlannedStmt* plan, PlanAge age) {
  PlanShape shape{};
  shape.age = age;
  if (plan->appendRelations != NIL) shape.trees = PartitionTreeFinder(plan).find_trees();
  if (shape.trees.empty()) {
    shape.tables = find_plain_tables(plan);
    shape.table_count = shape.tables.size();
  }
  if (age != PlanAge::kPossiblyCached) {
    if (shape.trees.empty()) shape.range_table_locks = count_range_table_locks(plan);
    shape.scanned_indexes = find_scanned_indexes(plan);
    shape.only_deletes = writes_only_by_delete(plan);
  }
  shape.view = outermost_view(plan);
  shape.origin = origin_of_query();
  return shape;
}

bool inserts_into(const PlannedStmt* plan, Oid table) {
  bool found_insert = false;
  for_each_plan_node(plan, [&](const Plan* node) {
    if (!IsA(node, ModifyTable)) return;
    const auto* modify_table = node_as<ModifyTable>(node);
    const Oid target = rt_fetch(static_cast<int>(modify_table->nominalRelation), plan->rtable)->relid;
    if (target == table && can_insert_rows(modify_table)) found_insert = true;
  });
  return found_insert;
}

}  // namespace fastpaths
