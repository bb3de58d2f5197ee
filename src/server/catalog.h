// What the views need to know about relations. None of it locks a user's table, so none of it waits for one,
// and each function copes with a relation that is being dropped.
#pragma once

#include "server/compat.h"

namespace fastpaths {

// Quoted as need be, and qualified unless it is on the search path. Null if there is no such relation.
const char* relation_name(Oid relid);

// The table that an index or a TOAST table belongs to, or else the relation itself.
Oid table_of(Oid relid);

// The top of a table's partition or inheritance tree.
Oid root_of(Oid table);

int count_partitions(Oid root);

int count_indexes(Oid table);

// The OIDs of the table's indexes that were never scanned and enforce nothing.
List* droppable_indexes(Oid table);

}  // namespace fastpaths
