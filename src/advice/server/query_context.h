// Finds the function, trigger or foreign key that a query ran for. Like catalog.h, it locks no user's table.
#pragma once

#include "advice/evidence.h"
#include "pg/catalog.h"

namespace fastpaths {

// Null if there is no such role.
const char* role_name(Oid role);

QueryContext query_context_of(const Diagnosis& diagnosis, RootFinder& roots);

}  // namespace fastpaths
