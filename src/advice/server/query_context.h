// Finds the view, function, trigger or foreign key that a query came from, so that the advice can name it.
#pragma once

#include "advice/evidence.h"
#include "pg/catalog.h"

namespace fastpaths {

// Returns null if the role does not exist.
const char* quoted_role_name(Oid role);

// Returns where the query came from. The caller must set the result's `role`. This locks no user's table.
QueryContext find_query_context(const Diagnosis& diagnosis, RootFinder& roots);

}  // namespace fastpaths
