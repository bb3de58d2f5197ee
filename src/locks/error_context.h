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
inline Name function_name_in_english_line(std::string_view line) {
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

// ---- Lines in other languages ----
//
// To find the name in a translated line, the caller has the server translate an example of such a line. The
// example has kExampleName in place of the function, and kExampleArgument in place of each other argument.

constexpr std::string_view kExampleName = "\1";
constexpr std::string_view kExampleArgument = "0";

enum class FunctionNameForm { kSignature, kBareName };

// Returns an empty name if the line does not have the form of the example.
inline Name function_name_in_translated_line(std::string_view line, std::string_view example,
                                             FunctionNameForm form) {
  const size_t name_position = example.find(kExampleName);
  if (name_position == std::string_view::npos) return {};
  const std::string_view before_name = example.substr(0, name_position);
  const std::string_view after_name = example.substr(name_position + kExampleName.size());

  // Some languages put other arguments, such as the line number, before the name.
  const std::string_view first_words = before_name.substr(0, before_name.find(kExampleArgument));
  if (!starts_with(line, first_words)) return {};
  const size_t last_argument = before_name.rfind(kExampleArgument);
  const std::string_view words_before_name =
      last_argument == std::string_view::npos ? before_name
                                              : before_name.substr(last_argument + kExampleArgument.size());
  const size_t words_position = line.find(words_before_name);
  if (words_position == std::string_view::npos) return {};
  line.remove_prefix(words_position + words_before_name.size());

  if (form == FunctionNameForm::kSignature) return function_name_in_signature(line);

  const std::string_view words_after_name = after_name.substr(0, after_name.find(kExampleArgument));
  const size_t name_length = line.rfind(words_after_name);
  Name name{};
  if (name_length != std::string_view::npos) name.assign(line.substr(0, name_length));
  return name;
}

}  // namespace fastpaths
