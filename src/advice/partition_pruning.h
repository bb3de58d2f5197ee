// Decides why the planner did not prune the partitions of a table, from the plan's conditions on the
// partition key.
#pragma once

#include <tuple>

#include "board/diagnoses.h"

namespace fastpaths {

// The reason why a plan locks many partitions.
enum class PruningObstacle {
  kWideRange,          // pruning works, but many partitions match the condition
  kNoCondition,        // the query has no condition on the key
  kGenericPlan,        // the key is compared with a parameter, whose value a generic plan does not know
  kStableExpression,   // the key is compared with an expression that is not evaluated until execution
  kJoinedValue,        // the key is compared with a column of another table, or with a subquery
  kTypeMismatch,       // the key is compared with a value of another type
  kWrappedKey,         // the condition has a function or a cast around the key
  kKeyIsExpression,    // the table is partitioned by an expression
  kUnusableCondition,  // the conditions have a form or an operator that the planner cannot prune by
};

// Whether the planner can prune by the operator of a condition.
enum class OperatorUse {
  kPrunes,
  kNeedsSameType,  // the comparison could prune if the value had the type of the key
  kCannotPrune,
};

// One level of a partition tree: a partitioned table, a column of its partition key, and the plan's
// conditions on that column.
struct PartitionLevel {
  const char* table;
  uint64_t children;         // the table's direct partitions
  uint64_t locked_children;  // how many of them the plan locks

  const char* key_column;  // if the key is an expression, a column in the expression
  const char* key_type;
  bool key_is_expression;
  const char* next_key_column;  // the second column of a range key, or null

  uint16_t column_tests;  // what the conditions compare the column with, as ColumnTest bits
  OperatorUse operator_use;
  bool is_equality;               // the column is compared by = with a constant or a parameter
  bool may_have_more_conditions;  // not all conditions of the plan could be recorded
};

inline PruningObstacle find_obstacle(const PartitionLevel& level) {
  const auto has = [&](ColumnTest column_test) { return (level.column_tests & column_test) != 0; };
  const bool operator_prunes = level.operator_use == OperatorUse::kPrunes;

  // A custom plan knows a parameter's value, but still cannot evaluate a stable expression such as now().
  // The stable expression is no obstacle, though, if an equality with the parameter already selects the
  // partition.
  const bool custom_plan_would_prune = has(kComparedWithParameter) && operator_prunes &&
                                       !level.key_is_expression &&
                                       (!has(kComparedWithRuntimeExpression) || level.is_equality);
  if (custom_plan_would_prune) return PruningObstacle::kGenericPlan;

  // If at least half of the partitions were pruned, then some condition works, whatever the others look like.
  if (level.locked_children * 2 <= level.children) return PruningObstacle::kWideRange;

  if (level.key_is_expression) return PruningObstacle::kKeyIsExpression;
  if (level.operator_use == OperatorUse::kNeedsSameType) return PruningObstacle::kTypeMismatch;
  if (has(kComparedWithRuntimeExpression)) return PruningObstacle::kStableExpression;
  if (has(kColumnImplicitlyCast)) return PruningObstacle::kTypeMismatch;
  if (has(kColumnInExpression)) return PruningObstacle::kWrappedKey;

  // If the key is both compared with a constant and joined, the join is blamed only if nothing was pruned.
  const bool has_usable_constant = has(kComparedWithConstant) && operator_prunes;
  const bool has_pruned_some = level.locked_children < level.children;
  if (has_usable_constant && (!has(kComparedWithOtherTable) || has_pruned_some))
    return PruningObstacle::kWideRange;
  if (has(kComparedWithOtherTable)) return PruningObstacle::kJoinedValue;

  if (level.column_tests != 0 || level.may_have_more_conditions) return PruningObstacle::kUnusableCondition;
  return PruningObstacle::kNoCondition;
}

// Whether the advice should be about level `a` rather than level `b`. A level at which pruning fails is
// preferred, and then the level with more locked partitions.
inline bool is_worse_level(const PartitionLevel& a, const PartitionLevel& b) {
  // Two levels with the same table are two columns of a hash key. Pruning needs all of its columns, so a
  // custom plan for one column helps only after the obstacles of the other columns have been removed.
  const bool are_columns_of_one_key = std::string_view(a.table) == b.table;
  const auto rank = [&](const PartitionLevel& level) {
    const PruningObstacle obstacle = find_obstacle(level);
    const bool pruning_fails = level.locked_children > 1 && obstacle != PruningObstacle::kWideRange;
    const bool must_be_fixed_first = are_columns_of_one_key && obstacle != PruningObstacle::kGenericPlan;
    return std::tuple(pruning_fails, level.locked_children, must_be_fixed_first);
  };
  return rank(a) > rank(b);
}

}  // namespace fastpaths
