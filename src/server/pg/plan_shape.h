// What a plan tells about why it needs so many locks. The results are in the current memory context.
#pragma once

#include "server/pg/compat.h"

namespace fastpaths {

// A partitioned or inherited table in a plan.
struct Tree {
  Oid root;
  uint64 partitions;         // that the plan locks
  bool prunes_by_parameter;  // a plan made for the parameters' values would lock fewer
};

struct FanOut {
  Tree* trees;
  int tree_count;
  uint64 partitions;
};

// No trees unless most of the plan's tables are partitions.
FanOut find_fan_out(const PlannedStmt* plan);

class ScannedIndexes {
 public:
  ScannedIndexes() = default;
  explicit ScannedIndexes(const PlannedStmt* plan);
  bool has(Oid relid) const;
  const List* all() const { return sorted_; }

 private:
  List* sorted_ = NIL;
};

}  // namespace fastpaths
