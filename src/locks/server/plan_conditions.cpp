// Reads the clauses of a partition's scan and of the plan's joins. For each column of the partitioned table
// that they mention, it makes one Condition, whose ColumnTest bits say what the column is compared with.
#include "locks/server/plan_conditions.h"

namespace fastpaths {
namespace {

// ---- Expressions ----

template <class Visit>
bool subexpression_walker(Node* node, void* visit) {
  if (node == nullptr) return false;
  (*static_cast<Visit*>(visit))(node);
  return walk_expression_children(node, subexpression_walker<Visit>, visit);
}

// Calls visit(node) for the expression and for every node inside it.
template <class Visit>
void for_each_subexpression(const Node* expression, Visit visit) {
  subexpression_walker<Visit>(const_cast<Node*>(expression), &visit);
}

// Removes binary-compatible casts, which do not prevent pruning.
const Node* strip_relabel_types(const void* node) {
  while (IsA(node, RelabelType)) node = node_as<RelabelType>(node)->arg;
  return node_as<Node>(node);
}

// Returns the `x` of "x IS NULL", "x IS TRUE" or "NOT x". Any other clause is returned as it is.
const Node* tested_expression(const Node* clause) {
  if (IsA(clause, NullTest)) return node_as<Node>(node_as<NullTest>(clause)->arg);
  if (IsA(clause, BooleanTest)) return node_as<Node>(node_as<BooleanTest>(clause)->arg);
  if (is_notclause(clause)) return node_as<Node>(get_notclausearg(clause));
  return clause;
}

// Returns the clauses that a scan or a join has in a field of its own, such as its index conditions.
const List* node_specific_clauses(const Plan* node) {
  switch (nodeTag(node)) {
    case T_IndexScan: return node_as<IndexScan>(node)->indexqualorig;
    case T_IndexOnlyScan: return node_as<IndexOnlyScan>(node)->indexqual;
    case T_BitmapHeapScan: return node_as<BitmapHeapScan>(node)->bitmapqualorig;
    case T_ForeignScan: return node_as<ForeignScan>(node)->fdw_recheck_quals;
    case T_HashJoin: return node_as<HashJoin>(node)->hashclauses;
    case T_MergeJoin: return node_as<MergeJoin>(node)->mergeclauses;
    default: return NIL;
  }
}

// ---- Building a list of conditions ----

constexpr size_t kMaxConditions = std::tuple_size_v<decltype(Conditions::list)>;

Conditions empty_condition_list() {
  Conditions conditions{};
  conditions.is_complete = 1;
  return conditions;
}

Condition make_condition(int16_t column, uint16_t column_tests, Oid operator_id = InvalidOid) {
  Condition condition{};
  condition.column = column;
  condition.column_tests = column_tests;
  condition.operator_id = operator_id;
  return condition;
}

// Records a function that is applied to the compared value, so that the advice can look up its volatility. If
// there is no room, the value is assumed to be a stable expression, which the planner cannot evaluate.
void add_function_to_condition(Condition& condition, Oid function) {
  if (!OidIsValid(function)) return;
  for (uint32_t& recorded : condition.functions) {
    if (recorded == function || !OidIsValid(recorded)) {
      recorded = function;
      return;
    }
  }
  condition.column_tests |= kComparedWithRuntimeExpression;
}

// Merges the condition into the list's element for its column, or else into the first unused element. An
// unused element has column zero.
void add_condition(Conditions& conditions, const Condition& condition) {
  for (Condition& element : conditions.list) {
    const bool is_for_other_column = element.column != 0 && element.column != condition.column;
    if (is_for_other_column) continue;
    element.column = condition.column;
    element.column_tests |= condition.column_tests;
    if (!OidIsValid(element.operator_id)) element.operator_id = condition.operator_id;
    for (const Oid function : condition.functions) add_function_to_condition(element, function);
    return;
  }
  conditions.is_complete = 0;
}

// ---- Reading clauses ----

class ClauseReader {
 public:
  enum class NodeKind { kScan, kJoin };

  // `node_kind` is the kind of plan node that the clauses belong to.
  ClauseReader(const PartitionedTableInPlan& table, NodeKind node_kind, JoinType join_type = JOIN_INNER)
      : table_(table), node_kind_(node_kind), join_type_(join_type) {}

  // Reads a list of clauses that are ANDed together.
  void read_clauses(const List* clauses, Conditions& conditions) const {
    for (const auto* clause : ListElements<Node>(clauses)) read_clause(clause, conditions);
  }

 private:
  void read_clause(const Node* clause, Conditions& conditions) const {
    check_stack_depth();
    if (is_andclause(clause)) {
      read_clauses(node_as<BoolExpr>(clause)->args, conditions);
    } else if (is_orclause(clause)) {
      read_or_clause(node_as<BoolExpr>(clause)->args, conditions);
    } else if (IsA(clause, OpExpr) && list_length(node_as<OpExpr>(clause)->args) == 2) {
      read_comparison(node_as<OpExpr>(clause)->opno, node_as<OpExpr>(clause)->args, conditions);
    } else if (IsA(clause, ScalarArrayOpExpr)) {
      read_comparison(node_as<ScalarArrayOpExpr>(clause)->opno, node_as<ScalarArrayOpExpr>(clause)->args,
                      conditions);
    } else {
      read_other_clause(clause, conditions);
    }
  }

  // An OR can prune by a column only if each of its arms has a condition on that column.
  void read_or_clause(const List* arms, Conditions& conditions) const {
    Conditions merged = empty_condition_list();
    std::array<int, kMaxConditions> arm_counts{};  // how many arms have the column of merged.list[i]
    for (const auto* arm : ListElements<Node>(arms)) {
      Conditions arm_conditions = empty_condition_list();
      read_clause(arm, arm_conditions);
      if (arm_conditions.is_complete == 0) merged.is_complete = 0;
      for (const Condition& condition : arm_conditions.list) {
        if (condition.column == 0) break;
        add_condition(merged, condition);
        for (size_t i = 0; i < merged.list.size(); ++i)
          if (merged.list[i].column == condition.column) ++arm_counts[i];
      }
    }

    if (merged.is_complete == 0) conditions.is_complete = 0;
    for (size_t i = 0; i < merged.list.size(); ++i) {
      const Condition& condition = merged.list[i];
      if (condition.column == 0) break;
      const bool is_in_every_arm = arm_counts[i] == list_length(arms);
      add_condition(conditions,
                    is_in_every_arm ? condition : make_condition(condition.column, kUnprunableTest));
    }
  }

  // Reads "a op b" or "a op ANY (b)". A column of the partitioned table can be on either side.
  void read_comparison(Oid operator_id, const List* operands, Conditions& conditions) const {
    for (int side = 0; side < 2; ++side) {
      const Node* operand = strip_relabel_types(list_nth(operands, side));
      const int16_t column = root_column(operand);
      if (column != 0) {
        const Node* other_operand = strip_relabel_types(list_nth(operands, 1 - side));
        add_condition(conditions, describe_comparison(column, operator_id, other_operand));
      } else {
        add_each_column(operand,
                        is_implicit_cast_of_column(operand) ? kColumnImplicitlyCast : kColumnInExpression,
                        conditions);
      }
    }
  }

  // Reads a clause that is not an AND, an OR or a comparison.
  void read_other_clause(const Node* clause, Conditions& conditions) const {
    // IS NOT NULL is ignored, because the planner adds it by itself when it optimizes min() and max().
    if (IsA(clause, NullTest) && node_as<NullTest>(clause)->nulltesttype == IS_NOT_NULL) return;
    // A test of a bare column, such as IS NULL, prunes as a comparison with a constant does.
    const bool tests_bare_column = root_column(tested_expression(clause)) != 0;
    add_each_column(clause, tests_bare_column ? kComparedWithConstant : kUnprunableTest, conditions);
  }

  // Returns the condition for "column op value".
  Condition describe_comparison(int16_t column, Oid operator_id, const Node* value) const {
    if (IsA(value, Const)) return make_condition(column, kComparedWithConstant, operator_id);

    Condition condition = make_condition(column, /*column_tests=*/0, operator_id);
    for_each_subexpression(value, [&](const Node* node) { add_value_node(condition, node); });
    if ((condition.column_tests & kUnprunableTest) != 0) return make_condition(column, kUnprunableTest);
    if ((condition.column_tests & kComparedWithOtherTable) != 0)
      return make_condition(column, kComparedWithOtherTable);
    // The value consists only of parameters and functions of them, such as f($1). The operator and the
    // functions are kept, so that the advice can look them up.
    if (condition.column_tests == kComparedWithParameter) return condition;
    // The planner would have reduced an immutable expression to a Const.
    return make_condition(column, condition.column_tests | kComparedWithRuntimeExpression);
  }

  // Examines one node of the value that the column is compared with, and sets the matching ColumnTest bit.
  // For example, $1 sets kComparedWithParameter.
  void add_value_node(Condition& condition, const Node* node) const {
    switch (nodeTag(node)) {
      case T_Var:
        // A comparison of two columns of the partitioned table can never prune.
        condition.column_tests |= root_column(node) != 0 ? kUnprunableTest : kComparedWithOtherTable;
        break;
      case T_Param:
        // Parameters of the other kinds get their value from a subquery or from the outer side of a join.
        condition.column_tests |= node_as<Param>(node)->paramkind == PARAM_EXTERN ? kComparedWithParameter
                                                                                  : kComparedWithOtherTable;
        break;
      case T_SubPlan: condition.column_tests |= kComparedWithOtherTable; break;
      case T_SQLValueFunction:
      case T_CoerceViaIO: condition.column_tests |= kComparedWithRuntimeExpression; break;
      case T_FuncExpr: add_function_to_condition(condition, node_as<FuncExpr>(node)->funcid); break;
      case T_OpExpr: add_function_to_condition(condition, node_as<OpExpr>(node)->opfuncid); break;
      default: break;
    }
  }

  // Adds a condition with this ColumnTest for each column of the partitioned table inside the expression.
  void add_each_column(const Node* expression, ColumnTest column_test, Conditions& conditions) const {
    for_each_subexpression(expression, [&](const Node* node) {
      const int16_t column = root_column(node);
      if (column != 0) add_condition(conditions, make_condition(column, column_test));
    });
  }

  bool is_implicit_cast_of_column(const Node* node) const {
    if (!IsA(node, FuncExpr) || node_as<FuncExpr>(node)->funcformat != COERCE_IMPLICIT_CAST) return false;
    return root_column(strip_relabel_types(linitial(node_as<FuncExpr>(node)->args))) != 0;
  }

  // If the node is a column of the partitioned table, returns the number that the column has in the top-level
  // (root) table. Otherwise returns zero.
  int16_t root_column(const Node* node) const {
    if (node == nullptr || !IsA(node, Var)) return 0;
    const auto* var = node_as<Var>(node);
    return node_kind_ == NodeKind::kScan ? root_column_in_scan(var) : root_column_in_join(var);
  }

  int16_t root_column_in_scan(const Var* var) const {
    // In an index-only scan, a Var refers to a column of the index.
    if (var->varno == INDEX_VAR && IsA(table_.scan, IndexOnlyScan)) {
      const TargetEntry* entry =
          get_tle_by_resno(node_as<IndexOnlyScan>(table_.scan)->indextlist, var->varattno);
      if (entry == nullptr) return 0;
      return root_column(node_as<Node>(entry->expr));
    }
    if (static_cast<Index>(var->varno) != table_.scan->scanrelid) return 0;

    // A column can have a different number at each level of partitioning.
    int16_t column = var->varattno;
    const AppendRelInfo* link = table_.parent_links[var->varno];
    while (link != nullptr) {
      if (column <= 0 || column > link->num_child_cols) return 0;
      column = link->parent_colnos[column - 1];
      link = table_.parent_links[link->parent_relid];
    }
    return column;
  }

  // In a join, varno and varattno refer to the output of a child node. varnosyn and varattnosyn still refer
  // to the table and the column that the query names.
  int16_t root_column_in_join(const Var* var) const {
    if (var->varnosyn != table_.root || is_on_preserved_side(var)) return 0;
    return std::max<int16_t>(var->varattnosyn, 0);
  }

  // An outer join returns every row of its preserved side, so the join condition cannot prune that side.
  bool is_on_preserved_side(const Var* var) const {
    if (!IS_OUTER_JOIN(join_type_)) return false;
    if (join_type_ == JOIN_FULL) return true;
    const bool preserves_outer_side = join_type_ == JOIN_LEFT || join_type_ == JOIN_ANTI;
    const bool is_on_outer_side = var->varno == OUTER_VAR;
    return is_on_outer_side == preserves_outer_side;
  }

  const PartitionedTableInPlan& table_;
  NodeKind node_kind_;
  JoinType join_type_;
};

}  // namespace

Conditions find_conditions_on_table(const PartitionedTableInPlan& table, const Vector<const Join*>& joins) {
  if (table.scan == nullptr) return {};  // is_complete is zero
  Conditions conditions = empty_condition_list();

  const ClauseReader scan_reader(table, ClauseReader::NodeKind::kScan);
  scan_reader.read_clauses(table.scan->plan.qual, conditions);
  scan_reader.read_clauses(node_specific_clauses(&table.scan->plan), conditions);

  for (const Join* join : joins) {
    const ClauseReader join_reader(table, ClauseReader::NodeKind::kJoin, join->jointype);
    join_reader.read_clauses(node_specific_clauses(&join->plan), conditions);
    join_reader.read_clauses(join->joinqual, conditions);
    // plan.qual filters the result of the join, so it restricts both sides even of an outer join.
    const ClauseReader filter_reader(table, ClauseReader::NodeKind::kJoin, JOIN_INNER);
    filter_reader.read_clauses(join->plan.qual, conditions);
  }

  // The conditions become part of a hash key in shared memory, and that key must not depend on the order of
  // the clauses. The sort is descending, so that the unused elements stay at the end.
  std::sort(conditions.list.begin(), conditions.list.end(),
            [](const Condition& a, const Condition& b) { return a.column > b.column; });
  return conditions;
}

}  // namespace fastpaths
