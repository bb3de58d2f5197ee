// See plans.h.
#include "locks/server/plans.h"

#include "locks/server/origin.h"
#include "locks/server/plan_conditions.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

// With fewer, it is their indexes that fill the slots. But planning locks every heir, needed or not.
constexpr uint32_t kLeastPartitions = 3;
constexpr uint32_t kMinInheritanceChildren = 2;
constexpr uint32_t kMostTrees = 4;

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
  Vector<const Plan*> stack;
  const auto push = [&](const Plan* node) {
    if (node != nullptr) stack.push_back(node);
  };
  for (const auto* node : Each<Plan>(plan->subplans)) push(node);
  for (push(plan->planTree); !stack.empty();) {
    const Plan* node = stack[stack.size() - 1];
    stack.resize(stack.size() - 1);
    visit(node);
    push(node->lefttree);
    push(node->righttree);
    for (const auto* child : Each<Plan>(more_children(node))) push(child);
  }
}

bool is_table_scan(const Plan* node) {
  return IsA(node, SeqScan) || IsA(node, IndexScan) || IsA(node, IndexOnlyScan) ||
         IsA(node, BitmapHeapScan) || IsA(node, SampleScan) || IsA(node, ForeignScan);
}

bool is_view(const RangeTblEntry* entry) {
  return OidIsValid(entry->relid) && entry->relkind == RELKIND_VIEW;
}

bool is_plain_table(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_RELATION && !entry->inh && !is_view(entry);
}

// The trees of a plan. All its arrays go by position in the range table.
class Forest {
 public:
  explicit Forest(const PlannedStmt* plan)
      : plan_(plan),
        size_(list_length(plan->rtable) + 1),
        links_(allocate<const AppendRelInfo*>(size_)),
        members_(allocate<Member>(size_)) {
    // A parent comes before its children. The branches of a UNION ALL are here too, without a parent table.
    for (const auto* link : Each<AppendRelInfo>(plan->appendRelations)) {
      if (!OidIsValid(link->parent_reloid)) continue;
      Member& parent = members_[link->parent_relid];
      if (parent.root == 0) roots_.push_back(parent.root = link->parent_relid);
      ++parent.children;
      links_[link->child_relid] = link;
      members_[link->child_relid].root = parent.root;
    }
    for (const auto* link : Each<AppendRelInfo>(plan->appendRelations))
      if (OidIsValid(link->parent_reloid)) measure(*link);
  }

  Span<PartitionTree> trees() {
    keep_roots([&](Index root) {
      return members_[root].partitions >= (is_inherited(root) ? kMinInheritanceChildren : kLeastPartitions);
    });
    if (roots_.empty()) return {};
    Vector<const Join*> joins;
    for_each_node(plan_, [&](const Plan* node) {
      if (is_table_scan(node)) members_[members_[as<Scan>(node)->scanrelid].root].scan = as<Scan>(node);
      if (IsA(node, NestLoop) || IsA(node, HashJoin) || IsA(node, MergeJoin)) joins.push_back(as<Join>(node));
    });
    // For min() or max() a table is there twice, and only one of them is scanned.
    const auto weight = [&](Index root) {
      return std::pair(members_[root].scan != nullptr, members_[root].partitions);
    };
    std::sort(roots_.begin(), roots_.end(), [&](Index a, Index b) { return weight(a) > weight(b); });

    Vector<PartitionTree> trees;
    uint64_t partitions = 0;
    for (const Index root : roots_) {
      partitions += members_[root].partitions;
      const auto is_same = [&](const PartitionTree& tree) { return tree.root == entry(root)->relid; };
      if (trees.size() < kMostTrees &&
          members_[root].partitions * kMostTrees >= members_[roots_[0]].partitions &&
          std::none_of(trees.begin(), trees.end(), is_same))
        trees.push_back(describe(root, joins));
    }
    uint64_t other_tables = 0;
    for (Index index = 1; index < size_; ++index)
      other_tables += members_[index].root == 0 && is_plain_table(entry(index)) ? 1 : 0;
    return {trees.begin(), partitions * 2 >= other_tables ? trees.end() : trees.begin()};
  }

 private:
  struct Member {
    Index root;
    uint32_t children;
    uint32_t width;  // the children of all its ancestors
    // Of a root.
    uint32_t partitions;
    Index sample;
    const Scan* scan;
  };

  const RangeTblEntry* entry(Index index) const { return rt_fetch(static_cast<int>(index), plan_->rtable); }
  bool is_inherited(Index root) const { return entry(root)->relkind != RELKIND_PARTITIONED_TABLE; }

  template <class Test>
  void keep_roots(Test test) {
    roots_.resize(std::partition(roots_.begin(), roots_.end(), test) - roots_.begin());
  }

  void measure(const AppendRelInfo& link) {
    Member& child = members_[link.child_relid];
    Member& root = members_[child.root];
    child.width = members_[link.parent_relid].width + members_[link.parent_relid].children;
    // A parent by inheritance is its own child.
    if (entry(link.child_relid)->inh || entry(link.child_relid)->relid == link.parent_reloid) return;
    ++root.partitions;
    if (child.width >= members_[root.sample].width) root.sample = link.child_relid;
  }

  PartitionTree describe(Index root, const Vector<const Join*>& joins) const {
    const Member& member = members_[root];
    PartitionTree tree{entry(root)->relid,
                       member.partitions,
                       is_inherited(root),
                       entry(root)->rellockmode == RowExclusiveLock,
                       entry(member.sample)->relid,
                       {},
                       {}};
    size_t depth = 0;
    for (Index at = member.sample; at != root; at = links_[at]->parent_relid) ++depth;
    for (Index at = member.sample; at != root; at = links_[at]->parent_relid)
      tree.fan_outs.set(--depth, members_[links_[at]->parent_relid].children);
    tree.conditions = conditions_on({root, member.scan, links_}, joins);
    return tree;
  }

  const PlannedStmt* plan_;
  Index size_;
  const AppendRelInfo** links_;
  Member* members_;
  Vector<Index> roots_;
};

template <class T>
Span<T> distinct(const Vector<T>& values) {
  if (!std::is_sorted(values.begin(), values.end())) std::sort(values.begin(), values.end());
  return {values.begin(), std::unique(values.begin(), values.end())};
}

Span<Oid> find_scanned_indexes(const PlannedStmt* plan) {
  Vector<Oid> indexes;
  for_each_node(plan, [&](const Plan* node) {
    if (IsA(node, IndexScan)) indexes.push_back(as<IndexScan>(node)->indexid);
    if (IsA(node, IndexOnlyScan)) indexes.push_back(as<IndexOnlyScan>(node)->indexid);
    if (IsA(node, BitmapIndexScan)) indexes.push_back(as<BitmapIndexScan>(node)->indexid);
  });
  return distinct(indexes);
}

bool only_deletes(const PlannedStmt* plan) {
  bool writes_rows = false;
  for_each_node(plan, [&](const Plan* node) {
    writes_rows |= IsA(node, ModifyTable) && as<ModifyTable>(node)->operation != CMD_DELETE;
  });
  return !writes_rows;
}

Span<Oid> find_tables(const PlannedStmt* plan) {
  Vector<Oid> tables;
  for (const auto* entry : Each<RangeTblEntry>(plan->rtable))
    if (is_plain_table(entry)) tables.push_back(entry->relid);
  return distinct(tables);
}

uint32_t count_named_locks(const PlannedStmt* plan) {
  Vector<uint64_t> locks;
  for (const auto* entry : Each<RangeTblEntry>(plan->rtable))
    if (OidIsValid(entry->relid)) locks.push_back(uint64_t{entry->relid} * MaxLockMode + entry->rellockmode);
  return distinct(locks).size();
}

Oid outermost_view(const PlannedStmt* plan) {
  for (const auto* entry : Each<RangeTblEntry>(plan->rtable))
    if (is_view(entry)) return entry->relid;
  return InvalidOid;
}

// A cached plan has the same shape at each run. Its address may have been another plan's.
auto mark_of(const PlannedStmt* plan, uint32_t plannings) {
  const Oid last = plan->rtable != NIL ? as<RangeTblEntry>(llast(plan->rtable))->relid : InvalidOid;
  return std::tuple(plan, plannings, plan->queryId, list_length(plan->rtable), last,
                    plan->planTree->total_cost);
}

struct Memo {
  decltype(mark_of(nullptr, 0)) mark;
  uint32_t view, table_count, tree_count;
  std::array<PartitionTree, kMostTrees> trees;
};
std::array<Memo, kPlanMemos> memos{};

}  // namespace

bool inserts_into(const PlannedStmt* plan, Oid table) {
  bool inserts = false;
  for_each_node(plan, [&](const Plan* node) {
    const auto* write = IsA(node, ModifyTable) ? as<ModifyTable>(node) : nullptr;
    if (write == nullptr || rt_fetch(static_cast<int>(write->nominalRelation), plan->rtable)->relid != table)
      return;
    inserts |= write->operation == CMD_INSERT;
    for (const auto* actions : Each<List>(write->mergeActionLists))
      for (const auto* action : Each<MergeAction>(actions)) inserts |= action->commandType == CMD_INSERT;
  });
  return inserts;
}

PlanShape shape_of(const PlannedStmt* plan, PlanAge age) {
  PlanShape shape{};
  shape.age = age;
  if (plan->appendRelations != NIL) shape.trees = Forest(plan).trees();
  if (shape.trees.empty()) shape.tables = find_tables(plan);
  shape.table_count = shape.tables.size();
  if (shape.trees.empty() && age != PlanAge::kRun) shape.named_locks = count_named_locks(plan);
  if (age != PlanAge::kRun) shape.scanned_indexes = find_scanned_indexes(plan);
  shape.only_deletes = age != PlanAge::kRun && OidIsValid(first_target(plan)) && only_deletes(plan);
  shape.view = outermost_view(plan);
  shape.origin = origin_of_query();
  return shape;
}

PlanShape shape_of_run(const PlannedStmt* plan, uint32_t plannings) {
  Memo& memo = memos[memo_index(plan)];
  PlanShape shape{};
  if (plan->queryId == 0 || memo.mark != mark_of(plan, plannings)) {
    shape = shape_of(plan, PlanAge::kRun);
    memo = {mark_of(plan, plannings),
            shape.view,
            shape.table_count,
            static_cast<uint32_t>(shape.trees.size()),
            {}};
    std::copy(shape.trees.begin(), shape.trees.end(), memo.trees.begin());
    return shape;
  }
  shape.trees = {memo.trees.data(), memo.trees.data() + memo.tree_count};
  shape.table_count = memo.table_count;
  shape.view = memo.view;
  shape.origin = origin_of_query();
  return shape;
}

}  // namespace fastpaths
