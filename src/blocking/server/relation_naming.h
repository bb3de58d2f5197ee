// Finds the names of the relations that processes are waiting for. A name can be read only with a connection
// to the relation's database, which the blocker finder (our worker that examines waits) does not have.
// So the blocker finder writes its requests to the board (our shared memory segment), and starts a
// short-lived background worker in that database, the "naming worker".
//
// A connected process can make DROP DATABASE or CREATE DATABASE fail or wait. So the naming worker never
// queues for a lock for more than a millisecond, and gives up after half a second.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

struct NameRequest {
  RelationRef relation;
  Timestamp wait_since;  // a name from before this time is too old, because relations can be renamed
  bool is_short_wait;    // short waits may start a worker only once in a while
};

// Called by the blocker finder. Starts naming workers for the names that are missing from the board's
// RelationNames, or are too old. The workers store their results there. This returns within a quarter of a
// second, even if some names are still missing.
void find_relation_names(const Vector<NameRequest>& requests);

// Looks up the names that have been requested for this database, and returns.
void naming_worker_main(Oid database);

}  // namespace fastpaths
