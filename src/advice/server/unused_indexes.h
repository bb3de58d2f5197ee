// Which indexes the advice may call unused: only with proof, and none that something leans on without
// scanning it.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

struct UnusedIndexes {
  Timestamp counted_since;  // scans have been counted at least from then on; zero if that is not known
  bool is_long_enough;      // by pg_fastpaths.unused_index_age
  Vector<Oid> indexes;      // that were there all that time; none unless it is long enough
};

// Not during recovery.
UnusedIndexes find_unused_indexes(Oid table);

}  // namespace fastpaths
