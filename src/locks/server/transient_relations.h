// Keeps relations that will not last from crowding others out of the board's tables: temporary ones, and
// those that this transaction has created or dropped.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// For each utility statement, before it runs.
void watch_for_ddl(Node* utility);

// For the end of each transaction.
void settle_transients(bool aborted);

// Lets others take the cells of a relation.
void release_relation(Oid relid);

// Likewise for all that belongs to these databases, which are sorted. It takes one pass over the tables.
void release_databases(const Oid* begin, const Oid* end);

}  // namespace fastpaths
