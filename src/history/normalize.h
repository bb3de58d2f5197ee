// Takes the constants and comments out of a statement, so that its text can be kept after it has ended.
//
// Each literal becomes $n, numbered after the statement's own parameters. A list of literals becomes its
// first one and ", ...". Comments go, and white space shrinks to one blank. The body of DO or CREATE FUNCTION
// is normalized too if it is in SQL or PL/pgSQL, and otherwise counts as one literal. Where the rest of a
// statement is missing or cannot be read with certainty, the result ends with "...".
//
// Normalizing a normalized text changes nothing. This allocates no memory, and takes linear time.
#pragma once

#include <cstdint>
#include <string_view>

namespace fastpaths {

// Normalizing cannot be cancelled, so a backend reads no more of a message than this.
constexpr size_t kMostBytesToNormalize = 65536;

struct NormalizedText {
  std::string_view text;  // in the caller's buffer, and cut between two tokens if that is too small
  uint64_t hash;          // of the whole normalized text, whether or not it fitted; never zero
};

// `is_cut` says that `statement` may be only the beginning of what was sent.
NormalizedText normalize(std::string_view statement, bool is_cut, char* buffer, size_t size);

inline uint64_t hash_of_normalized(std::string_view statement, bool is_cut) {
  return normalize(statement, is_cut, nullptr, 0).hash;
}

// A statement that has failed may have a misplaced quote. This returns the text up to its first string. If
// that is not all of it, normalize it as a text that was cut.
std::string_view certain_part_of_failed(std::string_view statement);

// The server computes the query id of a utility statement from its constants, so the reader of that id can
// test guesses at them. This says whether `text` has such a statement whose constants may hold a password.
bool query_id_may_reveal_password(std::string_view text);

// The hash that normalize() uses, of a text that is taken as it is.
uint64_t hash_of_text(std::string_view text);

// Autovacuum's text is a description, with unquoted names and without constants. It must not be read as SQL.
inline bool reports_sql(std::string_view backend_type) { return backend_type != "autovacuum worker"; }

}  // namespace fastpaths
