// The board holds text from all databases, each in its own encoding. These functions let a reader convert it.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// The encoding of this process's database, by the name that pg_fastps passes to iconv. It is empty if the
// encoding has no such name.
Charset database_charset();

// Converts text to the encoding of this process's database. A character that cannot be converted becomes a
// question mark. The result is either `text` itself, or allocated in the current memory context.
std::string_view to_database_encoding(std::string_view text, int source_encoding);

}  // namespace fastpaths
