// Finds one of the backend's private dynahash tables and the two callback pointers inside it. The caller can
// replace those callbacks in order to observe the table's insertions and lookups.
//
// The server exports neither the tables nor the layout of struct HTAB. So we find a table through the name of
// its memory context, and we learn the layout from a table of our own that is created with known values.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Called from _PG_init. If the layout cannot be learned, find_private_table() finds no table.
void learn_table_layout();

struct PrivateTable {
  HTAB* table;  // null if the table was not found, or failed a check

  // These point to the members of the HTAB that have the same names.
  HashCompareFunc* match;
  HashCopyFunc* keycopy;
};

// Finds the table of this name, and checks that it has this key size and the standard callbacks.
PrivateTable find_private_table(const char* name, Size key_size);

struct DynahashCallbacks {
  HashCompareFunc match;
  HashCopyFunc keycopy;
};

// The callbacks of a HASH_BLOBS table, which are the server's memcmp and memcpy. We cannot simply take the
// addresses of memcmp and memcpy, because on Windows our DLL gets other addresses for them than the server
// does.
const DynahashCallbacks& standard_callbacks();

}  // namespace fastpaths
