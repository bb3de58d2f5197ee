// Defines the table of diagnoses in shared memory, which sums up overflows by statement and cause. An
// overflow is a weak relation lock request that found no free fast-path slot.
//
// A diagnosis is what a backend can tell, without reading a catalog, about why its statement ran out of
// fast-path slots. locks/diagnoser.h makes the diagnoses, and pg_fast_advice() turns them into advice.
//
// In this file, a "tree" is a partitioned table or an inheritance parent, together with its descendants.
#pragma once

#include "board/overflow_tables.h"
#include "board/records.h"

namespace fastpaths {

// The server's FirstNormalObjectId. A relation with a lower OID belongs to the system catalogs.
constexpr uint32_t kFirstNormalOid = 16384;

// Why a statement's locks did not fit into the fast-path slots. kFilledLockTable and kLockTableFullByOthers
// say instead why they did not fit into the shared lock table. The numbers are stored in the saved history
// and in recordings.
enum OverflowCause : uint16_t {
  kManyTables,         // the statement locked many tables and indexes, and no more specific cause applies
  kManyWrites,         // most of the overflows were locks for writing
  kSlotGroupFull,      // other slots were free, but too many relations hashed to one group of slots
  kEarlierStatements,  // earlier statements of the transaction had taken the slots

  // The server counted slots as used although their locks had been moved to the shared lock table.
  kStaleSlotCount,

  kIndexesLockedByPlanner,   // the planner locked indexes that the plan does not use
  kManyPartitions,           // the plan has many partitions
  kManyInheritanceChildren,  // the plan has many inheritance children
  kFilledLockTable,          // the statement failed, and its own backend held most of the shared lock table
  kLockTableFullByOthers,    // the statement failed, and other backends held most of the shared lock table
  kManyChunks,               // the plan has many children of a table that an extension has expanded
  kOverflowCauseCount,
};

inline bool is_lock_table_failure(uint32_t cause) {
  return cause == kFilledLockTable || cause == kLockTableFullByOthers;
}

// What a backend that found the shared lock table full needed its own locks for.
enum LockUser : uint16_t { kOrdinaryLockUser, kAdvisoryLockUser, kDumpLockUser };

inline bool is_dump_application(std::string_view application_name) {
  return application_name == "pg_dump" || application_name == "pg_dumpall";
}

// Flag bits that say how a plan's conditions test a column. If the column is a partition key, they explain
// why the planner could or could not prune partitions.
enum ColumnTest : uint16_t {
  // These say what the column is compared with.
  kComparedWithConstant = 1 << 0,           // a constant; also set for a boolean test and a test for NULL
  kComparedWithParameter = 1 << 1,          // a parameter of the statement
  kComparedWithRuntimeExpression = 1 << 2,  // an expression that the planner cannot evaluate
  kComparedWithOtherTable = 1 << 3,         // a column of another table, or a subquery

  kColumnInExpression = 1 << 4,    // the column itself is inside a function call or another expression
  kColumnImplicitlyCast = 1 << 5,  // the column itself is inside an implicit cast, which the server has added
  kUnprunableTest = 1 << 6,        // the test has some other form, which pruning cannot use
};

// A summary of all conditions that a plan has on one column of a tree.
struct Condition {
  int16_t column;         // the attribute number in the tree's root table; zero if this record is unused
  uint16_t column_tests;  // a combination of ColumnTest bits
  uint32_t operator_id;   // the operator of a comparison with a constant or a parameter

  // The OIDs of functions that are applied to a parameter before the comparison. It matters whether they are
  // immutable. The backend reads no catalog, so pg_fast_advice() looks that up.
  std::array<uint32_t, 2> functions;
};

struct Conditions {
  std::array<Condition, 8> list;
  uint32_t is_complete;  // false if the plan may have conditions that are not in the list
};

// Says what ran the query that overflowed, if the client did not send that query itself.
struct QueryOrigin {
  uint32_t is_foreign_key_check;  // a foreign key's trigger ran the query

  // If a foreign key or a function ran the query: the OID of the table that the client's own statement writes
  // to.
  uint32_t written_table;

  Name function;  // the innermost SQL or procedural function that ran the query
};

struct Diagnosis {
  uint16_t cause;         // an OverflowCause
  uint16_t lock_user;     // for a full lock table: a LockUser
  uint32_t root;          // for a tree: the OID of the parent table that the query names
  uint32_t view;          // the OID of the query's outermost view, if it has one
  Conditions conditions;  // for a tree: the plan's conditions on its columns
  QueryOrigin origin;

  // For a tree: the name of its root without a schema, for readers that have no catalog. It is empty if the
  // query gives the table an alias.
  Name root_name;
};

struct DiagnosisKey {
  QueryKey query;
  uint64_t session_user;  // the role that logged in
  Diagnosis diagnosis;
};
static_assert(std::has_unique_object_representations_v<DiagnosisKey>,
              "a key must have no padding, because keys are compared as bytes");

// The indexes of the values in the DiagnosisTable.
enum DiagnosisValue : size_t {
  // These are sums.
  kDiagnosedOverflows,  // the overflows that are attributed to this diagnosis
  kDiagnosedCalls,      // the executions of the statement that had this diagnosis
  kCallsAsMainCause,    // the executions in which this diagnosis had more overflows than any other

  // How many of the overflows occurred in later statements of the transaction, because this statement had
  // taken the slots.
  kLaterOverflows,

  // These are maxima.
  kPeakTransactionLocks,  // the locks that the transaction held
  kTablesInPlan,          // the tables in the plan; for a tree, its partitions in the plan
  kIndexesLocked,         // the indexes that were locked with those tables; zero if that is not known
  kLocksOfCachedPlan,     // the locks that the plan would take if it came from the plan cache
  kLockedChildCounts,     // for a tree: the packed form of a LockedChildCounts
  kExampleRelation,       // the OID of a relation that overflowed; for a tree, a partition in the plan
  kWasReplanned,          // 1 if the statement is a prepared statement that was planned again
  kHadWorkers,            // 1 if the overflows include those of parallel workers
  kLastDiagnosed,         // a Timestamp; the diagnosis that was made longest ago is evicted first
};

// The number of sums is the index of the first maximum.
constexpr size_t kDiagnosisSumCount = kPeakTransactionLocks;
constexpr size_t kDiagnosisMaximumCount = kLastDiagnosed + 1 - kDiagnosisSumCount;

constexpr uint32_t kMaxDiagnoses = 2048;
constexpr uint32_t kDiagnosesPerStripe = 16;  // a stripe is a small extra table for the most frequent keys
using DiagnosisTable =
    StripedTable<SumTable<DiagnosisKey, kDiagnosisSumCount, kDiagnosisMaximumCount>, kDiagnosesPerStripe>;

// For each table on the path from a tree's root (depth 0) to the partition in kExampleRelation, this records
// how many of its children the plan locks. The DiagnosisTable keeps the maximum of each value separately, so
// the counts are packed into one value. Otherwise one entry could mix the counts of different plans.
struct LockedChildCounts {
  // Each depth may be set only once. A count that is too large is capped.
  void set(size_t depth, uint64_t locked_children) {
    if (depth < kDepths) packed |= std::min(locked_children, kMaxCount) << shift_for(depth);
  }

  // Returns zero if the count is not known.
  uint64_t at_depth(size_t depth) const {
    return depth < kDepths ? (packed >> shift_for(depth)) & kMaxCount : 0;
  }

  uint64_t packed;

 private:
  // Together the counts must fit into the 52 bits that a value of the DiagnosisTable has.
  static constexpr size_t kDepths = 3;
  static constexpr uint64_t kBitsPerCount = 17;
  static constexpr uint64_t kMaxCount = (uint64_t{1} << kBitsPerCount) - 1;

  // The root's count has the most significant bits.
  static uint64_t shift_for(size_t depth) { return (kDepths - 1 - depth) * kBitsPerCount; }
};

}  // namespace fastpaths
