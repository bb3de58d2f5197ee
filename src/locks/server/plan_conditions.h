// Reading what a finished plan compares the columns of a partitioned table with. It looks at no catalog,
// which would take locks of its own.
#pragma once

#include "board/diagnoses.h"
#include "pg/containers.h"

namespace fastpaths {

// Where a partitioned table is in a plan.
struct TreeInPlan {
  Index root;                         // in the range table
  const Scan* scan;                   // of any one partition, since all have the same conditions; or null
  const AppendRelInfo* const* links;  // from each table of the range table to its parent
};

Conditions conditions_on(const TreeInPlan& tree, const Vector<const Join*>& joins);

}  // namespace fastpaths
