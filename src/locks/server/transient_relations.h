// Keeps short-lived relations from filling the tables of lock statistics in our shared memory. A relation is
// "transient" if it is temporary, or if the current transaction has created or dropped it. The entry of a
// transient or dropped relation is "evictable": any other relation may replace it.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Called before each utility statement. The first one that may be DDL starts the tracking in this process.
void start_tracking_relations_if_ddl(const Node* utility);

// Called at the end of each transaction, once the tracking has started. Makes the entries of the relations
// that no longer exist evictable, and goes on tracking only the temporary relations that remain.
void transient_relations_at_transaction_end(bool aborted);

// Makes the entry of a dropped relation of the current database evictable.
void make_relation_evictable(Oid relid);

// Makes all entries of these dropped databases evictable, in every table. The OIDs must be sorted.
void make_databases_evictable(Span<Oid> databases);

}  // namespace fastpaths
