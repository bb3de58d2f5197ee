// Finds the names of the relations that processes are waiting for. A name can be read only with a connection
// to the relation's database, which the blocker finder does not have. So the blocker finder writes its
// requests to the board, and starts a short-lived background worker in that database, the "naming worker".
//
// A connected process can make DROP DATABASE or CREATE DATABASE fail or wait. So the naming worker never
// queues for a lock for more than a millisecond, and gives up after half a second.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

struct NameRequest {
  RelationRef relation;
  Timestamp wait_since;
};

// Called by the blocker finder. It has the names looked up that the board lacks or that are too old, and
// leaves them in the board's RelationNames. It returns within a quarter of a second, even if some names are
// still missing.
void find_relation_names(const Vector<NameRequest>& requests);

// Looks up the names that the board requests for this database, and returns.
void naming_worker_main(Oid database);

}  // namespace fastpaths
