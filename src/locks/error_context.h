// Reads a function's name from a line of an error's CONTEXT.
#pragma once

#include "board/records.h"

namespace fastpaths {

// Without its schema, quotes and arguments. Empty if the line is not that of a function, or not in English.
inline Name function_in_context(std::string_view line) {
  constexpr std::string_view kWord = " function ";
  const size_t blank = std::min(line.find(' '), line.size());
  const std::string_view language = line.substr(0, blank);
  Name name{};
  if ((language != "SQL" && !starts_with(language, "PL/")) || !starts_with(line.substr(blank), kWord))
    return name;
  line.remove_prefix(blank + kWord.size());
  if (language != "PL/pgSQL") {
    // The others put the bare name between quotes, and double none of its own.
    if (starts_with(line, "\"")) name.assign(line.substr(1, line.rfind('"') - 1));
    return name;
  }
  size_t length = 0;
  bool is_quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (!is_quoted && c == '(') return name;
    if (!is_quoted && c == ' ') break;  // a DO block has no arguments
    if (c == '"') is_quoted = !is_quoted;
    if (!is_quoted && c == '.') {
      name = {};
      length = 0;
    } else if ((c != '"' || (is_quoted && at > 0 && line[at - 1] == '"')) && length + 1 < name.bytes.size()) {
      name.bytes[length++] = c;
    }
  }
  return {};
}

}  // namespace fastpaths
