// Our shared memory holds text from all databases, and each database can have a different encoding. These
// functions let a reader convert such text.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Returns iconv's name for the encoding of this process's database, or an empty name if we know of none. The
// pg_fastps program uses the name to convert text.
Charset database_charset();

// Converts text to the encoding of this process's database. A character that cannot be converted becomes a
// question mark. The result is either `text` itself, or allocated in the current memory context.
std::string_view to_database_encoding(std::string_view text, int source_encoding);

}  // namespace fastpaths
