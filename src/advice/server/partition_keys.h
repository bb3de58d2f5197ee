// Matches the conditions of a plan with the partition keys in the catalogs. This is done only when the advice
// is read, because the backend that recorded the conditions did not look up which columns are partition keys.
#pragma once

#include "advice/partition_pruning.h"
#include "pg/containers.h"

namespace fastpaths {

class PartitionKeys {
 public:
  // Examines each partitioned table on the path from `root` down to `partition`, and returns the level of
  // partitioning at which pruning did worst. `locked_child_counts` says how many children the plan locks at
  // each depth of that path. Returns nothing if `root` is not a partitioned table.
  std::optional<PartitionLevel> find_worst_level(Oid root, Oid partition,
                                                 LockedChildCounts locked_child_counts,
                                                 const Conditions& conditions);

 private:
  OidMap<int> child_counts_;  // caches the number of direct partitions of each table
};

}  // namespace fastpaths
