// How pg_fastps shows a statement without its constants, or without any of its text.
#pragma once

#include <cstdint>
#include <string>

namespace fastpaths {

// For a text from a recording, which may have been stored as it was sent. A normalized one stays as it is.
// `activity` is that of an episode, and empty for a sample.
std::string normalized(const std::string& text, std::string_view backend_type, std::string_view activity);

// Tells statements without a query id apart. It is zero for an empty text.
uint64_t text_hash_of(const std::string& text);

// What stands for a statement whose text is not shown. Empty if both are zero.
std::string statement_label(uint64_t query_id, uint64_t text_hash);

}  // namespace fastpaths
