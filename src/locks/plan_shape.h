// What a plan tells about why it needs so many locks.
#pragma once

#include "board/diagnoses.h"

namespace fastpaths {

// A partitioned or inherited table in a plan.
struct PartitionTree {
  uint32_t root;
  uint64_t partitions;  // that the plan locks
  bool is_inherited;
  bool is_written;
  uint32_t sample;  // the partition to which the way is widest
  FanOuts fan_outs;
  Conditions conditions;
};

enum class PlanAge {
  kRun,        // it may have come from the cache
  kMade,       // just now
  kMadeAgain,  // likewise, for a statement that is prepared
};

struct PlanShape {
  PlanAge age;
  Span<PartitionTree> trees;       // none unless they have a good part of the plan's tables
  Span<uint32_t> scanned_indexes;  // sorted; only if it was just made
  Span<uint32_t> tables;           // sorted; only without trees
  uint32_t named_locks;  // likewise, and if it was just made: those on tables and views, which may be locked
                         // in several modes
  uint32_t view;
  Origin origin;
  bool only_deletes;         // only if it was just made; then running it locks no index for writing
  uint32_t table_count = 0;  // known also where `tables` is left empty, for a plan that is run
};

}  // namespace fastpaths
