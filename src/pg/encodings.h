// Text that comes from a database with another encoding.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

// Of this process's database.
Charset database_charset();

// A character that cannot be had becomes a question mark.
std::string_view in_our_encoding(std::string_view text, int theirs);

}  // namespace fastpaths
