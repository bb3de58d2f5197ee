// Keeps short-lived relations from filling the board's tables. A relation is "transient" if it is temporary,
// or if the current transaction has created or dropped it. The cell of a transient or dropped relation is
// evictable, which means that any other relation may take it.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Called before each utility statement. The first one that may be DDL starts the tracking in this process.
void start_tracking_relations_if_ddl(const Node* utility);

// Called at the end of each transaction, once the tracking has started.
void update_transient_relations(bool aborted);

// For a relation of the current database that no longer exists.
void make_relation_evictable(Oid relid);

// For all relations, queries and diagnoses of databases that no longer exist. The OIDs must be sorted.
void make_databases_evictable(Span<Oid> databases);

}  // namespace fastpaths
