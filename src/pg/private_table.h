// Finds the callbacks of one of the backend's private hash tables, so that a tap can replace them.
//
// Dynahash does not publish its HTAB struct. A table of our own, made with known values, shows where they
// lie.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

struct PrivateTable {
  HTAB* table;  // null if it was not found, or is not as expected
  HashCompareFunc* match;
  HashCopyFunc* keycopy;
};

// For _PG_init.
void learn_table_layout();

// The table of this name, if its keys are of this size and it still copies and compares them as plain bytes.
PrivateTable find_private_table(const char* name, Size key_size);

// Those of a table with plain keys: memcmp and memcpy. A DLL has other addresses for those names.
struct Callbacks {
  HashCompareFunc match;
  HashCopyFunc keycopy;
};
const Callbacks& standard_callbacks();

}  // namespace fastpaths
