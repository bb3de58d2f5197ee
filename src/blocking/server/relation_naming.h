// Finds the names of relations that are waited for. That takes a connection to their database, which the
// blocker finder lacks, so it starts a *naming worker* there.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

struct WantedName {
  RelationRef ref;
  Timestamp since;  // when the wait for it began
};

// For the blocker finder. It returns within a quarter of a second, whether or not the names have been found.
void find_names(const Vector<WantedName>& wanted);

}  // namespace fastpaths
