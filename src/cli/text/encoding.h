// Text from a database.
#pragma once

#include <string>
#include <string_view>

namespace fastpaths {

// `charset` is iconv's name for its encoding. With none, as for SQL_ASCII, the bytes stay as they are.
std::string to_utf8(std::string text, std::string_view charset);

// Each line break or tab, with the blanks around it, becomes one blank.
std::string on_one_line(std::string_view text);

}  // namespace fastpaths
