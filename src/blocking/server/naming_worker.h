// The naming worker: answers the board's questions about the relations of one database. Any process that is
// connected there is in the way of dropping or copying it, so this one waits for nothing, and is soon gone.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// The worker's life.
void look_up_relations(Oid database);

}  // namespace fastpaths
