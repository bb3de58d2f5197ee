// Keeps track of which copy of our library the postmaster has preloaded. Only that copy has set up our shared
// memory and our hooks.
//
// A process can load a second copy, because the server loads a library once for each file, and the library's
// name can resolve to another file. That happens if shared_preload_libraries gives a full path, or if
// dynamic_library_path has changed. So every entry point of a second copy forwards its call to the preloaded
// copy.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Called from _PG_init while libraries are being preloaded. Returns false, with a warning, if another copy
// has been preloaded already.
bool register_as_preloaded_copy();

bool is_preloaded_copy();

// Returns the preloaded copy's function of this name, to which the caller must forward its call. Returns null
// if this is the preloaded copy, or if no copy was preloaded.
void* find_forwarding_target(const char* function_name);

// Sets bgw_library_name, so that the worker starts in the preloaded copy.
void set_worker_library_name(BackgroundWorker& worker);

}  // namespace fastpaths
