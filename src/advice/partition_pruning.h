// Why a plan locks so many children of one partitioned table.
#pragma once

#include <tuple>

#include "board/diagnoses.h"

namespace fastpaths {

enum class Obstacle {
  kWideRange,  // pruning works
  kNoCondition,
  kGenericPlan,
  kLateValue,
  kJoinedValue,
  kOtherType,
  kWrappedKey,
  kKeyIsExpression,
  kUnusableTest,
};

// How the operator of a condition suits the key.
enum class OperatorFit { kPrunes, kCrossesTypes, kCannotPrune };

// A partitioned table on the way from the root of a tree to a partition.
struct KeyLevel {
  const char* table;
  const char* key;  // its column, or one in its expression
  const char* key_type;
  bool is_expression;
  uint64_t locked;  // of its children
  uint64_t children;
  uint16_t comparands;  // of the conditions on the key
  OperatorFit fit;
  bool may_have_more_conditions;
  bool is_equality = false;        // with a constant or parameter
  const char* next_key = nullptr;  // the second column of a range key
};

inline Obstacle obstacle_at(const KeyLevel& level) {
  const auto has = [&](Comparand comparand) { return (level.comparands & comparand) != 0; };
  if (has(kParameter) && level.fit == OperatorFit::kPrunes && !level.is_expression &&
      (!has(kExpression) || level.is_equality))
    return Obstacle::kGenericPlan;
  // Something has pruned most of them, whatever else is there.
  if (level.locked * 2 <= level.children) return Obstacle::kWideRange;
  if (level.is_expression) return Obstacle::kKeyIsExpression;
  if (level.fit == OperatorFit::kCrossesTypes) return Obstacle::kOtherType;
  if (has(kExpression)) return Obstacle::kLateValue;
  if (has(kCoerced)) return Obstacle::kOtherType;
  if (has(kWrapped)) return Obstacle::kWrappedKey;
  if (has(kConstant) && level.fit == OperatorFit::kPrunes && (!has(kJoined) || level.locked < level.children))
    return Obstacle::kWideRange;
  if (has(kJoined)) return Obstacle::kJoinedValue;
  return level.comparands != 0 || level.may_have_more_conditions ? Obstacle::kUnusableTest
                                                                 : Obstacle::kNoCondition;
}

// A level at which pruning fails comes before one at which it works, and then the wider one.
// A hash needs all its columns, so a custom plan helps only if nothing hinders the others.
inline bool matters_more(const KeyLevel& a, const KeyLevel& b) {
  const bool is_one_key = std::string_view(a.table) == b.table;
  const auto weight = [&](const KeyLevel& level) {
    const Obstacle obstacle = obstacle_at(level);
    return std::tuple(level.locked > 1 && obstacle != Obstacle::kWideRange, level.locked,
                      is_one_key && obstacle != Obstacle::kGenericPlan);
  };
  return weight(a) > weight(b);
}

}  // namespace fastpaths
