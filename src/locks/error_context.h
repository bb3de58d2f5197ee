// Extracts the name of a function from a line of an error's CONTEXT. server/origin.cpp gets those lines from
// the server. This file does not depend on the server, so that the unit tests can cover it.
#pragma once

#include "board/records.h"

namespace fastpaths {

// Returns the name from a signature such as `schema."My name"(integer)`, without the schema and the quotes.
// Returns an empty name if no argument list comes after the name, as in the context line of a DO block.
inline Name function_name_in_signature(std::string_view signature) {
  Name name{};
  size_t length = 0;
  bool is_in_quotes = false;
  for (size_t i = 0; i < signature.size(); ++i) {
    const char character = signature[i];
    if (!is_in_quotes && character == '(') return name;
    if (!is_in_quotes && character == ' ') return {};
    if (!is_in_quotes && character == '.') {
      // What has been read so far was the schema.
      name = {};
      length = 0;
      continue;
    }
    if (character == '"') {
      is_in_quotes = !is_in_quotes;
      const bool is_second_of_doubled_quote = is_in_quotes && i > 0 && signature[i - 1] == '"';
      if (!is_second_of_doubled_quote) continue;
    }
    if (length + 1 < name.bytes.size()) {
      name.bytes[length] = character;
      ++length;
    }
  }
  return {};
}

// Returns the function's bare name from a line such as these:
//
//   PL/pgSQL function public.add_order(integer) line 3 at SQL statement
//   SQL function "add_order" statement 1
//
// Returns an empty name if the line is not about a function, or is not in English.
inline Name function_name_in_context_line(std::string_view line) {
  constexpr std::string_view kAfterLanguage = " function ";
  const std::string_view language = line.substr(0, line.find(' '));
  if (language != "SQL" && !starts_with(language, "PL/")) return {};
  line.remove_prefix(language.size());
  if (!starts_with(line, kAfterLanguage)) return {};
  line.remove_prefix(kAfterLanguage.size());

  if (language == "PL/pgSQL") return function_name_in_signature(line);

  // The other languages put the bare name in quotes, and do not double a quote inside the name.
  Name name{};
  if (starts_with(line, "\"")) name.assign(line.substr(1, line.rfind('"') - 1));
  return name;
}

}  // namespace fastpaths
