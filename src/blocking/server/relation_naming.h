// Finds the names of relations that are waited for. That takes a connection to their database, which the
// blocker finder lacks, so it starts a *naming worker* there.
#pragma once

#include "pg/compat.h"
#include "pg/containers.h"

namespace fastpaths {

struct WantedName {
  RelationRef ref;
  Timestamp since;  // when the wait for it began
};

// For the blocker finder. It returns within a quarter of a second, whether or not the names have been found.
void find_names(const Vector<WantedName>& wanted);

// The naming worker: answers the board's questions about the relations of one database. Any process that is
// connected there is in the way of dropping or copying it, so this one waits for nothing, and is soon gone.

// The worker's life.
void naming_worker_main(Oid database);

}  // namespace fastpaths
