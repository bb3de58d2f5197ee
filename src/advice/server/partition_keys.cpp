// Reads partition keys from pg_partitioned_table, and checks whether the planner can prune by the operators
// that a plan applies to them. It reads the catalogs directly, because opening a user's table would need a
// lock on that table.
#include "advice/server/partition_keys.h"

#include "pg/catalog.h"

namespace fastpaths {
namespace {

struct KeyColumn {
  AttrNumber column;  // for an expression, a column in the expression; zero stands for the whole row
  bool is_expression;
  Oid operator_family;
  AttrNumber next_column;  // the second column of a range key, or zero
};

// `row` is from pg_partitioned_table, and the attribute must not be null.
Datum partition_key_attribute(HeapTuple row, AttrNumber attribute) {
  bool is_null = false;
  return SysCacheGetAttr(PARTRELID, row, attribute, &is_null);
}

// Returns the lowest column number in one expression of a partition key. `position` counts only the key's
// expressions.
AttrNumber first_column_in_expression(HeapTuple row, int position) {
  const Datum expression_text = partition_key_attribute(row, Anum_pg_partitioned_table_partexprs);
  auto* expressions = static_cast<List*>(stringToNode(TextDatumGetCString(expression_text)));
  Bitmapset* columns = nullptr;
  pull_varattnos(static_cast<Node*>(list_nth(expressions, position)), /*varno=*/1, &columns);
  // pull_varattnos() offsets the numbers, so that those of system columns are not negative.
  return static_cast<AttrNumber>(bms_next_member(columns, -1) + FirstLowInvalidHeapAttributeNumber);
}

// Returns the key columns that must have a condition before anything is pruned: all columns of a hash key, or
// the first column of any other key. Returns no columns if the table is not partitioned.
Vector<KeyColumn> columns_needed_for_pruning(Oid table) {
  Vector<KeyColumn> key_columns;
  HeapTuple row = SearchSysCache1(PARTRELID, ObjectIdGetDatum(table));
  if (row == nullptr) return key_columns;

  const auto& key = fields_of<FormData_pg_partitioned_table>(row);
  const AttrNumber* attnums = key.partattrs.values;
  const Datum partclass = partition_key_attribute(row, Anum_pg_partitioned_table_partclass);
  const Oid* operator_classes = reinterpret_cast<oidvector*>(DatumGetPointer(partclass))->values;
  const int needed_count = key.partstrat == PARTITION_STRATEGY_HASH ? key.partnatts : 1;
  int expressions_seen = 0;
  for (int i = 0; i < needed_count; ++i) {
    KeyColumn key_column{};
    key_column.is_expression = attnums[i] == 0;
    key_column.column = attnums[i];
    if (key_column.is_expression) {
      key_column.column = first_column_in_expression(row, expressions_seen);
      ++expressions_seen;
    }
    key_column.operator_family = get_opclass_family(operator_classes[i]);
    if (key.partstrat == PARTITION_STRATEGY_RANGE && key.partnatts > 1) key_column.next_column = attnums[1];
    key_columns.push_back(key_column);
  }
  ReleaseSysCache(row);
  return key_columns;
}

// An operator that estimates its selectivity with eqsel() behaves like "=".
bool is_equality_operator(Oid operator_id) { return get_oprrest(operator_id) == F_EQSEL; }

// The planner prunes only by an immutable operator from the key's operator family. For example, the operator
// that compares a timestamptz with a date is in the family, but is only stable.
OperatorUse classify_operator(Oid operator_id, Oid key_family) {
  // If no operator was recorded, or if it has been dropped, it is assumed to prune.
  const Oid function = OidIsValid(operator_id) ? get_opcode(operator_id) : InvalidOid;
  if (!OidIsValid(function)) return OperatorUse::kPrunes;

  const bool is_in_family = op_in_opfamily(operator_id, key_family);
  if (is_in_family && func_volatile(function) == PROVOLATILE_IMMUTABLE) return OperatorUse::kPrunes;

  Oid left_type = InvalidOid;
  Oid right_type = InvalidOid;
  op_input_types(operator_id, &left_type, &right_type);
  if (left_type != right_type && (is_in_family || is_equality_operator(operator_id)))
    return OperatorUse::kNeedsSameType;
  return OperatorUse::kCannotPrune;
}

bool is_mutable_function(Oid function) {
  // func_volatile() raises an error for a function that has been dropped.
  const bool exists = OidIsValid(function) && get_func_name(function) != nullptr;
  return exists && func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

// Fills in what the plan's condition on the key column means for pruning.
void apply_condition(const Condition& condition, const KeyColumn& key, PartitionLevel& level) {
  level.column_tests = condition.column_tests;
  level.operator_use = classify_operator(condition.operator_id, key.operator_family);
  // If a parameter passes through a mutable function, even a custom plan cannot evaluate the result.
  const bool has_mutable_function =
      std::any_of(condition.functions.begin(), condition.functions.end(), is_mutable_function);
  if (has_mutable_function) level.column_tests |= kComparedWithRuntimeExpression;
  level.is_equality = !has_mutable_function && is_equality_operator(condition.operator_id);
}

// Describes one key column of `table`, and the plan's conditions on that column. The caller sets the numbers
// of children. Returns nothing if the table has been dropped.
std::optional<PartitionLevel> describe_key_column(Oid root, Oid table, const KeyColumn& key,
                                                  const Conditions& conditions) {
  const char* column_name = get_attname(table, key.column, /*missing_ok=*/true);
  PartitionLevel level{};
  level.table = relation_name(table);
  if (level.table == nullptr) return std::nullopt;
  level.key_column = column_name != nullptr ? quote_identifier(column_name) : "the whole row";
  level.key_type =
      format_type_extended(get_atttype(table, key.column), /*typemod=*/-1, FORMAT_TYPE_ALLOW_INVALID);
  level.key_is_expression = key.is_expression;
  if (key.next_column != 0) {
    const char* next_name = get_attname(table, key.next_column, /*missing_ok=*/true);
    if (next_name != nullptr) level.next_key_column = quote_identifier(next_name);
  }

  level.may_have_more_conditions = conditions.is_complete == 0;
  if (column_name == nullptr) return level;
  // The conditions use the column numbers of the root, which can differ from those of a partition.
  const AttrNumber root_column = get_attnum(root, column_name);
  for (const Condition& condition : conditions.list) {
    const bool is_used = condition.column != 0;
    if (is_used && condition.column == root_column) apply_condition(condition, key, level);
  }
  return level;
}

int count_direct_children(Oid table) {
  int count = 0;
  for_each_catalog_row(InheritsRelationId, InheritsParentIndexId, Anum_pg_inherits_inhparent, table,
                       [&](HeapTuple /*row*/) { ++count; });
  return count;
}

// Returns the ancestors of a partition, from `root` down to the partition's parent. Returns only `root` if
// the partition is no longer below it.
Vector<Oid> path_from_root(Oid root, Oid partition) {
  Vector<Oid> path;
  Oid ancestor = parent_of(partition);
  while (OidIsValid(ancestor) && ancestor != root) {
    path.push_back(ancestor);
    ancestor = parent_of(ancestor);
  }
  if (ancestor != root) path.resize(0);
  path.push_back(root);
  std::reverse(path.begin(), path.end());
  return path;
}

}  // namespace

std::optional<PartitionLevel> PartitionKeys::find_worst_level(Oid root, Oid partition,
                                                              LockedChildCounts locked_child_counts,
                                                              const Conditions& conditions) {
  std::optional<PartitionLevel> worst;
  const Vector<Oid> path = path_from_root(root, partition);
  for (size_t depth = 0; depth < path.size(); ++depth) {
    const Oid table = path[depth];
    for (const KeyColumn& key : columns_needed_for_pruning(table)) {
      std::optional<PartitionLevel> level = describe_key_column(root, table, key, conditions);
      if (!level) continue;
      level->children = child_counts_.get_or_compute(table, count_direct_children);
      // If the number of locked children was not recorded for this depth, assume that all were locked.
      const uint64_t locked_children = locked_child_counts.at_depth(depth);
      level->locked_children = locked_children != 0 ? locked_children : level->children;
      if (!worst || is_worse_level(*level, *worst)) worst = level;
    }
  }
  return worst;
}

}  // namespace fastpaths
