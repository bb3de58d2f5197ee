// Walks a tree of PlanStates, and names each node as EXPLAIN does.
#include "plans/server/plan_walker.h"

#include "pg/containers.h"

namespace fastpaths {
namespace {

const char* name_of_aggregate(const Agg& aggregate) {
  switch (aggregate.aggstrategy) {
    case AGG_SORTED: return "GroupAggregate";
    case AGG_HASHED: return "HashAggregate";
    case AGG_MIXED: return "MixedAggregate";
    default: return "Aggregate";
  }
}

const char* name_of_modification(const ModifyTable& modification) {
  switch (modification.operation) {
    case CMD_INSERT: return "Insert";
    case CMD_UPDATE: return "Update";
    case CMD_DELETE: return "Delete";
    default: return "Merge";
  }
}

const char* name_of_node(const Plan* plan) {
  switch (nodeTag(plan)) {
    case T_Agg: return name_of_aggregate(*node_as<Agg>(plan));
    case T_ModifyTable: return name_of_modification(*node_as<ModifyTable>(plan));
    case T_Result: return "Result";
    case T_ProjectSet: return "ProjectSet";
    case T_RecursiveUnion: return "Recursive Union";
    case T_BitmapAnd: return "BitmapAnd";
    case T_BitmapOr: return "BitmapOr";
    case T_NestLoop: return "Nested Loop";
    case T_MergeJoin: return "Merge Join";
    case T_HashJoin: return "Hash Join";
    case T_SeqScan: return "Seq Scan";
    case T_SampleScan: return "Sample Scan";
    case T_IndexScan: return "Index Scan";
    case T_IndexOnlyScan: return "Index Only Scan";
    case T_BitmapIndexScan: return "Bitmap Index Scan";
    case T_BitmapHeapScan: return "Bitmap Heap Scan";
    case T_TidScan: return "Tid Scan";
    case T_TidRangeScan: return "Tid Range Scan";
    case T_SubqueryScan: return "Subquery Scan";
    case T_FunctionScan: return "Function Scan";
    case T_TableFuncScan: return "Table Function Scan";
    case T_ValuesScan: return "Values Scan";
    case T_CteScan: return "CTE Scan";
    case T_NamedTuplestoreScan: return "Named Tuplestore Scan";
    case T_WorkTableScan: return "WorkTable Scan";
    case T_ForeignScan: return "Foreign Scan";
    case T_CustomScan: return "Custom Scan";
    case T_Gather: return "Gather";
    case T_GatherMerge: return "Gather Merge";
    case T_Material: return "Materialize";
    case T_Memoize: return "Memoize";
    case T_Sort: return "Sort";
    case T_IncrementalSort: return "Incremental Sort";
    case T_Group: return "Group";
    case T_WindowAgg: return "WindowAgg";
    case T_Unique: return "Unique";
    case T_SetOp: return "SetOp";
    case T_LockRows: return "LockRows";
    case T_Limit: return "Limit";
    case T_Hash: return "Hash";
    default: return "Other";
  }
}

bool has_foreign_key(const ResultRelInfo* table) {
  const TriggerDesc* triggers = table != nullptr ? table->ri_TrigDesc : nullptr;
  for (int i = 0; triggers != nullptr && i < triggers->numtriggers; ++i) {
    if (RI_FKey_trigger_type(triggers->triggers[i].tgfoid) == RI_TRIGGER_FK) return true;
  }
  return false;
}

class PlanWalker {
 public:
  PlanWalker(const PlannedStmt& plan, PlanOutline& outline) : plan_(plan), outline_(outline) {}

  uint32_t flags() const { return flags_; }

  void add_node(const PlanState* state) {
    constexpr int kMaxNodes = 1000;
    if (state == nullptr || outline_.depth() == PlanOutline::kMaxDepth || node_count_ == kMaxNodes) return;
    ++node_count_;
    if (IsA(state, AppendState) || IsA(state, MergeAppendState)) {
      outline_.begin_append();
    } else {
      outline_.begin_node();
      outline_.add_words(name_of_node(state->plan));
      add_relation(state);
    }
    add_flags(state);
    add_children(state);
    outline_.end_node();
  }

 private:
  const RangeTblEntry* entry_at(Index index) const { return rt_fetch(index, plan_.rtable); }

  // The parent of a partition is not open. But the planner gives each partition the name by which the
  // statement calls the parent.
  void add_table(Index index, Relation table) {
    if (index == 0 || table == nullptr) return;
    const RangeTblEntry* entry = entry_at(index);
    outline_.add_words(" on ");
    outline_.add_name(is_inheritance_child(*entry) ? entry->eref->aliasname : RelationGetRelationName(table));
  }

  // Each partition has an index of its own, so such an index is described by its columns.
  void add_index(const ScanState& scan, Relation index) {
    if (index == nullptr) return;
    const RangeTblEntry* entry = entry_at(node_as<Scan>(scan.ps.plan)->scanrelid);
    if (!is_inheritance_child(*entry)) {
      outline_.add_words(" using ");
      outline_.add_name(RelationGetRelationName(index));
      return;
    }
    outline_.add_words(" on ");
    outline_.add_name(entry->eref->aliasname);
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); ++i) {
      outline_.add_words(i == 0 ? " by " : " and ");
      outline_.add_name(NameStr(TupleDescAttr(RelationGetDescr(index), i)->attname));
    }
  }

  void add_relation(const PlanState* state) {
    const auto* scan = node_as<ScanState>(state);
    switch (nodeTag(state)) {
      case T_IndexScanState: add_index(*scan, node_as<IndexScanState>(state)->iss_RelationDesc); break;
      case T_IndexOnlyScanState:
        add_index(*scan, node_as<IndexOnlyScanState>(state)->ioss_RelationDesc);
        break;
      case T_BitmapIndexScanState:
        add_index(*scan, node_as<BitmapIndexScanState>(state)->biss_RelationDesc);
        break;
      case T_SeqScanState:
      case T_SampleScanState:
      case T_BitmapHeapScanState:
      case T_TidScanState:
      case T_TidRangeScanState:
      case T_ForeignScanState:
        add_table(node_as<Scan>(state->plan)->scanrelid, scan->ss_currentRelation);
        break;
      case T_ModifyTableState: {
        const ResultRelInfo* table = node_as<ModifyTableState>(state)->rootResultRelInfo;
        if (table != nullptr) add_table(table->ri_RangeTableIndex, table->ri_RelationDesc);
        break;
      }
      default: break;
    }
  }

  void add_flags(const PlanState* state) {
    if (IsA(state, ModifyTableState)) {
      const auto* modification = node_as<ModifyTableState>(state);
      if (modification->operation != CMD_DELETE && has_foreign_key(modification->rootResultRelInfo))
        flags_ |= kChecksForeignKey;
    }
    if (!IsA(state, LockRowsState)) return;
    for (const PlanRowMark* mark : ListElements<PlanRowMark>(node_as<LockRows>(state->plan)->rowMarks)) {
      if (mark->markType == ROW_MARK_SHARE || mark->markType == ROW_MARK_KEYSHARE) flags_ |= kSharesRowLocks;
    }
  }

  void add_nodes(PlanState* const* states, int count) {
    for (int i = 0; i < count; ++i) add_node(states[i]);
  }

  void add_children(const PlanState* state) {
    add_node(state->lefttree);
    add_node(state->righttree);
    if (IsA(state, AppendState)) {
      add_nodes(node_as<AppendState>(state)->appendplans, node_as<AppendState>(state)->as_nplans);
    } else if (IsA(state, MergeAppendState)) {
      add_nodes(node_as<MergeAppendState>(state)->mergeplans, node_as<MergeAppendState>(state)->ms_nplans);
    } else if (IsA(state, BitmapAndState)) {
      add_nodes(node_as<BitmapAndState>(state)->bitmapplans, node_as<BitmapAndState>(state)->nplans);
    } else if (IsA(state, BitmapOrState)) {
      add_nodes(node_as<BitmapOrState>(state)->bitmapplans, node_as<BitmapOrState>(state)->nplans);
    } else if (IsA(state, SubqueryScanState)) {
      add_node(node_as<SubqueryScanState>(state)->subplan);
    } else if (IsA(state, CustomScanState)) {
      for (const PlanState* child : ListElements<PlanState>(node_as<CustomScanState>(state)->custom_ps))
        add_node(child);
    }
    for (const List* subplans : {state->initPlan, state->subPlan}) {
      for (const SubPlanState* subplan : ListElements<SubPlanState>(subplans)) add_node(subplan->planstate);
    }
  }

  const PlannedStmt& plan_;
  PlanOutline& outline_;
  uint32_t flags_ = 0;
  int node_count_ = 0;
};

}  // namespace

uint32_t outline_plan(const QueryDesc& query, PlanOutline& outline) {
  PlanWalker walker(*query.plannedstmt, outline);
  walker.add_node(query.planstate);
  return walker.flags();
}

}  // namespace fastpaths
