// Notes each request that finds no room in the shared lock table.
#pragma once

#include <cstddef>

namespace fastpaths {

// For the lock tap, which also sees the errors that PL/pgSQL catches.
void note_exhaustion();

// For those that the tap does not see.
void install_exhaustion_hook();

}  // namespace fastpaths
