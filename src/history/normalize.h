// Removes the constants and comments from a statement, so that its text can be stored without revealing data.
//
// Each literal becomes $n, numbered after the statement's own parameters. A list of literals is shortened, so
// that IN (1, 2, 3) becomes IN ($1, ...). Comments are removed, and each run of white space becomes one
// space. The body of DO or CREATE FUNCTION is normalized too if it is in SQL or PL/pgSQL, and otherwise
// counts as one literal. If the end of a statement is missing, or cannot be tokenized with certainty, the
// result ends with "...". A result that does not fit into its buffer loses its long select lists first.
//
// Normalizing a normalized text changes nothing. The code allocates no memory, and takes linear time.
#pragma once

#include <cstdint>
#include <string_view>

namespace fastpaths {

// Normalizing cannot be cancelled, so a backend passes at most this much of a query string.
constexpr size_t kMaxBytesToNormalize = 65536;

struct NormalizedText {
  std::string_view text;  // in the caller's buffer; truncated between two tokens if the buffer is too small
  uint64_t hash;          // of the whole normalized text, including any part that did not fit; never zero
};

// `is_truncated` says that `statement` may be only the beginning of what the client sent.
NormalizedText normalize(std::string_view statement, bool is_truncated, char* buffer, size_t buffer_size);

inline uint64_t hash_of_normalized(std::string_view statement, bool is_truncated) {
  return normalize(statement, is_truncated, /*buffer=*/nullptr, /*buffer_size=*/0).hash;
}

// Applies the hash function of normalize() to a text, without normalizing the text.
uint64_t hash_of_text(std::string_view text);

// A statement may have failed because of a misplaced quote, and then the contents of a string can look like
// SQL. This returns the statement up to and including the opening quote of its first string. The result must
// be normalized as a truncated text. If there is no string, or only one single-quoted string at the very end,
// the whole statement is safe and is returned.
std::string_view safe_prefix_of_failed_statement(std::string_view statement);

// The server computes the query id of a utility statement from its constants, so anybody who knows the id can
// test guesses at those constants. Returns whether `text` contains a utility statement whose constants may
// include a password.
bool query_id_may_reveal_password(std::string_view text);

// Whether pg_stat_activity.query is SQL for this type of process. An autovacuum worker reports a description
// instead, which has unquoted names and no constants, and must not be normalized.
inline bool backend_type_reports_sql(std::string_view backend_type) {
  return backend_type != "autovacuum worker";
}

}  // namespace fastpaths
