// The board's sums of overflows by statement and cause, with the facts that the advice rests on.
#pragma once

#include "board/overflow_tables.h"
#include "board/records.h"

namespace fastpaths {

// Relations below this are the server's catalogs.
constexpr uint32_t kFirstUserRelation = 16384;

// Why the locks did not fit, as far as the statement could tell.
enum Cause : uint16_t {
  kManyTables,
  kManyWrites,
  kCrowdedGroup,           // other groups had free slots
  kEarlierStatements,      // alone, the statement would have fitted
  kStaleCount,             // the server counted slots as used whose locks had been moved out
  kPlannerOnly,            // planning locked indexes that the plan does not use
  kPartitions,             // the plan is mostly those
  kInheritance,            // likewise
  kFilledLockTable,        // it filled the shared lock table, and failed
  kLockTableFullByOthers,  // others had filled it
  kCauses,
};

// What a plan compares a column with. These are bits.
enum Comparand : uint16_t {
  kConstant = 1,
  kParameter = 2,
  kExpression = 4,  // one that the planner cannot work out
  kJoined = 8,      // a column of another table, or a subquery
  kWrapped = 16,    // the column itself is inside a function or a cast
  kCoerced = 32,    // likewise, but the server put that there
  kUnusable = 64,   // the test is of another form
};

struct Condition {
  int16_t column;  // of the tree's root; zero if this one is unused
  uint16_t comparands;
  uint32_t operator_id;  // of a comparison with a constant or parameter
  std::array<uint32_t, 2>
      functions;  // that its parameters pass through; only the catalog says if they are stable
};

struct Conditions {
  std::array<Condition, 8> list;
  uint32_t is_complete;  // otherwise the plan may have more
};

// How a query came to run.
struct Origin {
  uint32_t is_foreign_key_check;
  uint32_t target;  // with that or a function: the table that the client's statement writes to
  Name function;
};

struct Diagnosis {
  uint16_t cause;
  uint16_t is_mostly_advisory;  // of the locks of one that found no room
  uint32_t root;                // of the tree, as the query names it
  uint32_t view;                // the outermost
  Conditions conditions;
  Origin origin;
};

struct DiagnosisKey {
  QueryKey query;
  uint64_t session_user;
  Diagnosis diagnosis;
};
static_assert(std::has_unique_object_representations_v<DiagnosisKey>, "keys are compared as bytes");

enum DiagnosisValue : size_t {
  // Sums.
  kDiagnosedOverflows,
  kDiagnosedCalls,
  kCallsAsMainCause,  // those in which this was the statement's main cause
  kLaterOverflows,    // those of later statements of its transaction
  // Maxima.
  kMaxLocks,         // that the transaction held
  kMaxTables,        // in the plan; of a tree, the partitions
  kMaxIndexes,       // of those tables; zero if that is not known
  kCachedLocks,      // that the plan would take if it were reused
  kFanOuts,          // see FanOuts
  kExampleRelation,  // a relation that overflowed; of a tree, a partition
  kWasReplanned,     // it is prepared, and was planned all the same
  kHadWorkers,
  kLastDiagnosed,
};
constexpr size_t kDiagnosisSums = kMaxLocks;
constexpr uint32_t kDiagnosesOfStripe = 16;
constexpr uint32_t kMaxDiagnoses = 2048;
using DiagnosisTable =
    StripedTable<SumTable<DiagnosisKey, kDiagnosisSums, kLastDiagnosed + 1 - kDiagnosisSums>,
                 kDiagnosesOfStripe>;

// On the way from a tree's root to its sample: how many children of each table the plan locks. They share a
// number, so that a maximum keeps those of one plan together.
struct FanOuts {
  static constexpr size_t kDepths = 3;

  void set(size_t depth, uint64_t children) {
    if (depth < kDepths) packed |= std::min(children, kMask) << shift(depth);
  }

  // Zero if it is not known.
  uint64_t at(size_t depth) const { return depth < kDepths ? packed >> shift(depth) & kMask : 0; }

  uint64_t packed;

 private:
  static constexpr uint64_t kBits = 17;
  static constexpr uint64_t kMask = (uint64_t{1} << kBits) - 1;
  static uint64_t shift(size_t depth) { return (kDepths - 1 - depth) * kBits; }
};

}  // namespace fastpaths
