// Which copy of the library the postmaster preloaded. Only that one has the board and the hooks.
//
// The server loads a library once for each file, and may find another file under the same name: the preloaded
// one was given by its path, or dynamic_library_path has changed. So every entry point passes its call on if
// need be.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// For _PG_init. False, with a warning, if another copy was first.
bool claim_preloading();

// Whether this copy is the one.
bool is_preloaded();

// The entry point of this name in the preloaded copy. Null if that is this copy, or if there is none.
void* entry_in_other_copy(const char* name);

// Sets the library from which a worker is started.
void name_library(BackgroundWorker& worker);

}  // namespace fastpaths
