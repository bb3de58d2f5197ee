// See conditions.h.
#include "locks/server/plan_conditions.h"

#include "pg/containers.h"

namespace fastpaths {
namespace {

template <class Visit>
bool visit_all(Node* node, void* visit) {
  if (node == nullptr) return false;
  (*static_cast<Visit*>(visit))(node);
  return any_child(node, visit_all<Visit>, visit);
}

template <class Visit>
void for_each_part(const Node* expression, Visit visit) {
  visit_all<Visit>(const_cast<Node*>(expression), &visit);
}

const Node* without_relabeling(const void* node) {
  while (IsA(node, RelabelType)) node = as<RelabelType>(node)->arg;
  return as<Node>(node);
}

// Too many are taken for stable ones.
void add_function(Condition& condition, Oid function) {
  for (uint32_t& known : condition.functions)
    if (known == function || !OidIsValid(known)) return void(known = function);
  if (OidIsValid(function)) condition.comparands |= kExpression;
}

void add(Conditions& conditions, const Condition& more) {
  for (Condition& known : conditions.list) {
    if (known.column != 0 && known.column != more.column) continue;
    known.column = more.column;
    known.comparands |= more.comparands;
    if (known.operator_id == 0) known.operator_id = more.operator_id;
    for (const Oid function : more.functions) add_function(known, function);
    return;
  }
  conditions.is_complete = 0;
}

class Reader {
 public:
  Reader(const TreeInPlan& tree, bool is_at_scan, JoinType join = JOIN_INNER)
      : tree_(tree), is_at_scan_(is_at_scan), join_(join) {}

  void read_all(const List* clauses, Conditions& found) const {
    for (const auto* clause : Each<Node>(clauses)) read(clause, found);
  }

 private:
  // An outer join keeps every row of that side, whatever its condition says.
  bool is_on_kept_side(const Var* var) const {
    if (!IS_OUTER_JOIN(join_)) return false;
    return join_ == JOIN_FULL || (var->varno == OUTER_VAR) == (join_ == JOIN_LEFT || join_ == JOIN_ANTI);
  }

  // Of the root; zero if the node is none of its columns.
  int16_t column_of(const Node* node) const {
    if (node == nullptr || !IsA(node, Var)) return 0;
    const auto* var = as<Var>(node);
    // Above a scan it points into another node's output, but still says where it was written.
    if (!is_at_scan_)
      return var->varnosyn == tree_.root && !is_on_kept_side(var) ? std::max<int16_t>(var->varattnosyn, 0)
                                                                  : int16_t{0};
    if (var->varno == INDEX_VAR && IsA(tree_.scan, IndexOnlyScan)) {
      const TargetEntry* entry = get_tle_by_resno(as<IndexOnlyScan>(tree_.scan)->indextlist, var->varattno);
      return entry != nullptr ? column_of(as<Node>(entry->expr)) : int16_t{0};
    }
    if (static_cast<Index>(var->varno) != tree_.scan->scanrelid) return 0;
    int16_t column = var->varattno;
    for (const AppendRelInfo* link = tree_.links[var->varno]; link != nullptr;
         link = tree_.links[link->parent_relid])
      column = column > 0 && column <= link->num_child_cols ? link->parent_colnos[column - 1] : int16_t{0};
    return column;
  }

  void add_mentioned(const Node* expression, Comparand comparand, Conditions& found) const {
    for_each_part(expression, [&](const Node* part) {
      if (const int16_t column = column_of(part)) add(found, {column, comparand, 0, {}});
    });
  }

  Condition compared_with(const Node* value, int16_t column, Oid operator_id) const {
    if (IsA(value, Const)) return {column, kConstant, operator_id, {}};
    Condition seen{column, 0, operator_id, {}};
    for_each_part(value, [&](const Node* part) {
      if (IsA(part, Var)) seen.comparands |= column_of(part) != 0 ? kUnusable : kJoined;
      if (IsA(part, Param))
        seen.comparands |= as<Param>(part)->paramkind == PARAM_EXTERN ? kParameter : kJoined;
      if (IsA(part, SubPlan)) seen.comparands |= kJoined;
      if (IsA(part, SQLValueFunction) || IsA(part, CoerceViaIO)) seen.comparands |= kExpression;
      if (IsA(part, FuncExpr)) add_function(seen, as<FuncExpr>(part)->funcid);
      if (IsA(part, OpExpr)) add_function(seen, as<OpExpr>(part)->opfuncid);
    });
    for (const Comparand comparand : {kUnusable, kJoined})
      if ((seen.comparands & comparand) != 0) return {column, comparand, 0, {}};
    if (seen.comparands == kParameter) return seen;
    return {column, static_cast<uint16_t>(seen.comparands | kExpression), 0, {}};
  }

  void read_comparison(Oid operator_id, const List* sides, Conditions& found) const {
    for (int i = 0; i < 2; ++i) {
      const Node* side = without_relabeling(list_nth(sides, i));
      if (const int16_t column = column_of(side)) {
        add(found, compared_with(without_relabeling(list_nth(sides, 1 - i)), column, operator_id));
      } else {
        const bool is_coerced = IsA(side, FuncExpr) &&
                                as<FuncExpr>(side)->funcformat == COERCE_IMPLICIT_CAST &&
                                column_of(without_relabeling(linitial(as<FuncExpr>(side)->args))) != 0;
        add_mentioned(side, is_coerced ? kCoerced : kWrapped, found);
      }
    }
  }

  // A column counts only if every arm has it.
  void read_alternatives(const List* arms, Conditions& found) const {
    Conditions any{{}, 1};
    std::array<int, std::tuple_size_v<decltype(any.list)>> arms_with{};
    for (const auto* arm : Each<Node>(arms)) {
      Conditions own{{}, 1};
      read(arm, own);
      any.is_complete &= own.is_complete;
      for (const Condition& condition : own.list) {
        if (condition.column == 0) break;
        add(any, condition);
        for (size_t i = 0; i < any.list.size(); ++i)
          arms_with[i] += any.list[i].column == condition.column ? 1 : 0;
      }
    }
    found.is_complete &= any.is_complete;
    for (size_t i = 0; i < any.list.size() && any.list[i].column != 0; ++i)
      add(found,
          arms_with[i] == list_length(arms) ? any.list[i] : Condition{any.list[i].column, kUnusable, 0, {}});
  }

  void read(const Node* clause, Conditions& found) const {
    check_stack_depth();
    if (is_andclause(clause)) return read_all(as<BoolExpr>(clause)->args, found);
    if (is_orclause(clause)) return read_alternatives(as<BoolExpr>(clause)->args, found);
    if (IsA(clause, OpExpr) && list_length(as<OpExpr>(clause)->args) == 2)
      return read_comparison(as<OpExpr>(clause)->opno, as<OpExpr>(clause)->args, found);
    if (IsA(clause, ScalarArrayOpExpr))
      return read_comparison(as<ScalarArrayOpExpr>(clause)->opno, as<ScalarArrayOpExpr>(clause)->args, found);
    // The planner adds these for min() and max().
    if (IsA(clause, NullTest) && as<NullTest>(clause)->nulltesttype == IS_NOT_NULL) return;
    const void* tested = IsA(clause, NullTest)      ? as<NullTest>(clause)->arg
                         : IsA(clause, BooleanTest) ? as<BooleanTest>(clause)->arg
                         : is_notclause(clause)     ? get_notclausearg(clause)
                                                    : as<Expr>(clause);
    add_mentioned(clause, column_of(as<Node>(tested)) != 0 ? kConstant : kUnusable, found);
  }

  const TreeInPlan& tree_;
  bool is_at_scan_;
  JoinType join_;
};

// Those that are not in its `qual`.
const List* other_clauses(const Plan* node) {
  switch (nodeTag(node)) {
    case T_IndexScan: return as<IndexScan>(node)->indexqualorig;
    case T_IndexOnlyScan: return as<IndexOnlyScan>(node)->indexqual;
    case T_BitmapHeapScan: return as<BitmapHeapScan>(node)->bitmapqualorig;
    case T_ForeignScan: return as<ForeignScan>(node)->fdw_recheck_quals;
    case T_HashJoin: return as<HashJoin>(node)->hashclauses;
    case T_MergeJoin: return as<MergeJoin>(node)->mergeclauses;
    default: return NIL;
  }
}

}  // namespace

Conditions conditions_on(const TreeInPlan& tree, const Vector<const Join*>& joins) {
  if (tree.scan == nullptr) return {};
  Conditions found{{}, 1};
  for (const List* clauses : {as<List>(tree.scan->plan.qual), other_clauses(&tree.scan->plan)})
    Reader(tree, true).read_all(clauses, found);
  for (const Join* join : joins) {
    for (const List* clauses : {other_clauses(&join->plan), as<List>(join->joinqual)})
      Reader(tree, false, join->jointype).read_all(clauses, found);
    Reader(tree, false).read_all(join->plan.qual, found);
  }
  // So that plans which differ only in their order are one.
  std::sort(found.list.begin(), found.list.end(),
            [](const Condition& a, const Condition& b) { return a.column > b.column; });
  return found;
}

}  // namespace fastpaths
