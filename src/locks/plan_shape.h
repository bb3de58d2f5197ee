// A summary of a plan, with what the Diagnoser needs to explain why the plan takes so many locks.
// server/plans.cpp computes it from a PlannedStmt.
#pragma once

#include "board/diagnoses.h"

namespace fastpaths {

// A partitioned table or an inheritance parent, with those of its descendants that a plan locks.
struct PartitionTree {
  uint32_t root;        // the OID of the table that the query names
  uint64_t partitions;  // how many leaf partitions or inheritance children the plan locks
  Name root_name;       // empty if the query gives the table an alias
  OverflowCause cause;  // kManyPartitions, kManyInheritanceChildren or kManyChunks
  bool is_written;
  // The OID of the partition that stands for all the locked partitions in the advice. It is the leaf whose
  // ancestors have the most locked children in total.
  uint32_t example_partition;
  LockedChildCounts locked_child_counts;  // for each ancestor of that partition, its locked children
  Conditions conditions;                  // the plan's conditions on the columns of the root
};

// A PlanShape has at most this many trees.
constexpr uint32_t kMaxPartitionTrees = 4;

// How recently a plan was made.
enum class PlanAge {
  kPossiblyCached,  // the executor is running the plan, which may have come from the plan cache
  kJustPlanned,     // the planner has just returned the plan

  // Like kJustPlanned, but the query's parse analysis took place earlier, at PREPARE or Parse. The advice
  // then knows that the statement is prepared already.
  kJustReplanned,
};

struct PlanShape {
  PlanAge age;
  uint32_t view;  // the OID of the outermost view in the query, or zero
  QueryOrigin origin;

  // This is empty unless partitions make up at least a third of the plan's tables.
  Span<PartitionTree> trees;

  // The number of different tables in the plan. It is set only if `trees` is empty.
  uint32_t table_count;

  // The remaining members are valid only for a plan that the planner has just returned.

  Span<uint32_t> scanned_indexes;  // sorted OIDs
  bool only_deletes;               // the plan writes, but only by DELETE, which opens no index for writing

  // These two are set only if `trees` is empty.
  Span<uint32_t> tables;       // sorted OIDs
  uint32_t range_table_locks;  // the locks on the plan's tables and views; each lock mode counts separately
};

}  // namespace fastpaths
