// Finds out whether the current query comes from a function or from a foreign key check, so that
// pg_fast_advice() can tell the user where to find the query.
#pragma once

#include "board/diagnoses.h"

namespace fastpaths {

// Returns a zeroed QueryOrigin for a query that the client has sent. This function allocates memory, so it
// must not be called from inside the lock manager.
QueryOrigin origin_of_query();

}  // namespace fastpaths
