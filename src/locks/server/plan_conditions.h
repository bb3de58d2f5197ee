// Finds the conditions that a plan has on the columns of a partitioned table, so that pg_fast_advice() can
// explain why partitions were not pruned.
//
// Reading a system catalog here would take further locks. So the conditions on all columns are recorded, and
// the advice looks up later which columns form the partition key.
#pragma once

#include "board/diagnoses.h"
#include "pg/containers.h"

namespace fastpaths {

// Says where a partitioned table and its partitions are in a plan.
struct PartitionedTableInPlan {
  Index root;        // the range table index of the partitioned table
  const Scan* scan;  // the scan of any one partition, since all have the same conditions; null if none
  const AppendRelInfo* const* parent_links;  // by range table index; null for a table without a parent
};

// `joins` are all joins of the plan. The result is marked as incomplete if no partition is scanned.
Conditions find_conditions_on_table(const PartitionedTableInPlan& table, const Vector<const Join*>& joins);

}  // namespace fastpaths
