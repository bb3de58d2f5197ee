// Prepares the text of a statement for display: converts its encoding, removes its constants or its line
// breaks, or replaces it with a label.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fastpaths {

// For a text from a recording, which may have been stored as it was sent. A normalized one stays as it is.
// `activity` is that of an episode, and empty for a sample.
std::string normalize_recorded_text(const std::string& text, std::string_view backend_type,
                                    std::string_view activity);

// Tells statements without a query id apart. It is zero for an empty text.
uint64_t hash_statement(std::string_view text);

// What stands for a statement whose text is not shown. Empty if both are zero.
std::string statement_label(uint64_t query_id, uint64_t text_hash);

// `charset` is iconv's name for its encoding. With none, as for SQL_ASCII, the bytes stay as they are.
std::string to_utf8(std::string text, std::string_view charset);

// Each line break or tab, with the blanks around it, becomes one blank.
std::string to_single_line(std::string_view text);

}  // namespace fastpaths
