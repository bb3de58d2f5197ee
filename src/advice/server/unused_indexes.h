// Finds the indexes that the advice may suggest dropping. An index qualifies only if it is certain not to
// have been scanned for pg_fastpaths.unused_index_age, and if it has no purpose other than being scanned.
#pragma once

#include "advice/evidence.h"
#include "pg/compat.h"

namespace fastpaths {

// Lists the unused indexes of a table, or says why no index can be called unused.
IndexUsage find_index_usage(Oid table);

}  // namespace fastpaths
