// See partition_keys.h.
#include "advice/server/partition_keys.h"

#include "pg/catalog.h"

namespace fastpaths {
namespace {

struct KeyColumn {
  AttrNumber column;
  bool is_expression;
  Oid family;       // of its operators
  AttrNumber next;  // of a range key; zero if there is none
};

AttrNumber first_column_in(Datum expressions) {
  Bitmapset* columns = nullptr;
  pull_varattnos(static_cast<Node*>(stringToNode(TextDatumGetCString(expressions))), 1, &columns);
  return static_cast<AttrNumber>(bms_next_member(columns, -1) + FirstLowInvalidHeapAttributeNumber);
}

// Those without which nothing is pruned: all for a hash, and otherwise the first.
Vector<KeyColumn> needed_columns(Oid table) {
  Vector<KeyColumn> needed;
  HeapTuple row = SearchSysCache1(PARTRELID, ObjectIdGetDatum(table));
  if (row == nullptr) return needed;
  const auto attribute = [&](AttrNumber number) {
    bool is_null = false;
    return SysCacheGetAttr(PARTRELID, row, number, &is_null);
  };
  const auto& key = fields_of<FormData_pg_partitioned_table>(row);
  const Oid* classes =
      reinterpret_cast<oidvector*>(DatumGetPointer(attribute(Anum_pg_partitioned_table_partclass)))->values;
  const AttrNumber* columns = key.partattrs.values;
  for (int i = 0; i < (key.partstrat == PARTITION_STRATEGY_HASH ? key.partnatts : 1); ++i)
    needed.push_back(
        {columns[i] != 0 ? columns[i] : first_column_in(attribute(Anum_pg_partitioned_table_partexprs)),
         columns[i] == 0, get_opclass_family(classes[i]),
         key.partstrat == PARTITION_STRATEGY_RANGE && key.partnatts > 1 ? columns[1] : AttrNumber{0}});
  ReleaseSysCache(row);
  return needed;
}

OperatorFit fit_of(Oid operator_id, Oid family) {
  const Oid function = OidIsValid(operator_id) ? get_opcode(operator_id) : InvalidOid;
  if (!OidIsValid(function)) return OperatorFit::kPrunes;
  const bool is_member = op_in_opfamily(operator_id, family);
  if (is_member && func_volatile(function) == PROVOLATILE_IMMUTABLE) return OperatorFit::kPrunes;
  Oid left = InvalidOid;
  Oid right = InvalidOid;
  op_input_types(operator_id, &left, &right);
  return left != right && (is_member || get_oprrest(operator_id) == F_EQSEL) ? OperatorFit::kCrossesTypes
                                                                             : OperatorFit::kCannotPrune;
}

bool is_mutable(Oid function) {
  return OidIsValid(function) && get_func_name(function) != nullptr &&
         func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

int count_children(Oid table) {
  int count = 0;
  for_each_row(InheritsRelationId, InheritsParentIndexId, Anum_pg_inherits_inhparent, table,
               [&](HeapTuple /*row*/) { ++count; });
  return count;
}

// Both ends included, from below. Only the root, if the sample is no longer under it.
Vector<Oid> ancestors(Oid sample, Oid root) {
  Vector<Oid> path;
  for (Oid table = parent_of(sample); OidIsValid(table) && table != root; table = parent_of(table))
    path.push_back(table);
  if (!path.empty() && parent_of(path[path.size() - 1]) != root) path.resize(0);
  path.push_back(root);
  return path;
}

}  // namespace

std::optional<KeyLevel> PartitionKeys::worst_level(Oid root, Oid sample, FanOuts fan_outs,
                                                   const Conditions& conditions) {
  std::optional<KeyLevel> worst;
  const Vector<Oid> path = ancestors(sample, root);
  for (size_t depth = 0; depth < path.size(); ++depth) {
    const Oid table = path[path.size() - 1 - depth];
    for (const KeyColumn& key : needed_columns(table)) {
      const char* column = get_attname(table, key.column, true);
      KeyLevel level{};
      level.table = relation_name(table);
      if (level.table == nullptr) continue;
      level.key = column != nullptr ? quote_identifier(column) : "its row";
      level.key_type = format_type_extended(get_atttype(table, key.column), -1, FORMAT_TYPE_ALLOW_INVALID);
      if (const char* next = key.next != 0 ? get_attname(table, key.next, true) : nullptr)
        level.next_key = quote_identifier(next);
      level.is_expression = key.is_expression;
      level.children = child_counts_.remember(table, count_children);
      level.locked = fan_outs.at(depth) != 0 ? fan_outs.at(depth) : level.children;
      level.may_have_more_conditions = conditions.is_complete == 0;
      const AttrNumber in_root = column != nullptr ? get_attnum(root, column) : AttrNumber{InvalidAttrNumber};
      for (const Condition& condition : conditions.list) {
        if (condition.column == 0 || condition.column != in_root) continue;
        level.comparands = condition.comparands;
        level.fit = fit_of(condition.operator_id, key.family);
        const bool is_late = std::any_of(condition.functions.begin(), condition.functions.end(), is_mutable);
        level.comparands |= is_late ? kExpression : 0;
        level.is_equality = !is_late && get_oprrest(condition.operator_id) == F_EQSEL;
      }
      if (!worst || matters_more(level, *worst)) worst = level;
    }
  }
  return worst;
}

}  // namespace fastpaths
