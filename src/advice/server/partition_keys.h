// Sets the conditions of a plan beside the partition keys in the catalog. Like catalog.h, it locks no user's
// table.
#pragma once

#include "advice/partition_pruning.h"
#include "pg/containers.h"

namespace fastpaths {

class PartitionKeys {
 public:
  // Of the tables from `root` down to `sample`, the one that matters most. Empty if `root` is not
  // partitioned.
  std::optional<KeyLevel> worst_level(Oid root, Oid sample, FanOuts fan_outs, const Conditions& conditions);

 private:
  OidMap<int> child_counts_;
};

}  // namespace fastpaths
