// Formats the numbers, names and lists in the texts of the advice. The results are in temporary memory.
#pragma once

#include <cstdint>

#include "history/temporary_memory.h"

namespace fastpaths {

inline std::string_view empty_if_null(const char* text) { return text != nullptr ? text : ""; }

// Returns a text such as "8000" or "106,652". Only a number of five digits or more has separators.
const char* number_text(uint64_t number);

// Returns a text such as "1 call" or "2 calls".
const char* count_with_noun(uint64_t count, const char* noun, const char* plural_ending = "s");

// Returns a text such as "300 ms", "4.1 s" or "53 s".
const char* duration_text(uint64_t ms);

// Returns a text such as "48 MB".
const char* size_text(uint64_t bytes);

// Puts a name in double quotes, unless it consists of lower-case letters, digits and underscores.
const char* quote_name(std::string_view name);

// Returns an SQL literal, which means the same whatever standard_conforming_strings is.
const char* quote_literal_text(std::string_view text);

// Returns a text such as "a, b and c".
const char* list_text(const TempVector<const char*>& items);

// Joins sentences with spaces, and leaves out those that are null or empty.
const char* join_sentences(std::initializer_list<const char*> sentences);

// Whether the statement has these words one after another. `phrase` is in lower case, and begins and ends
// with a space.
bool has_phrase(std::string_view statement, std::string_view phrase);

// Returns the beginning of a statement in double quotes and on one line, for use inside a sentence. A long
// statement loses its select lists first.
const char* quote_statement(std::string_view statement);

}  // namespace fastpaths
