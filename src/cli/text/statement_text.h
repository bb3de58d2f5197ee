// Prepares the text of a statement for display: converts its encoding, removes its constants or its line
// breaks, or replaces it with a label.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fastpaths {

// Removes the constants from a statement that was read from a recording, the SQLite file of --record. A text
// that is already normalized does not change. `activity` is the end of the process title, such as "idle in
// transaction (aborted)", or empty if it was not recorded.
std::string normalize_recorded_text(const std::string& text, std::string_view backend_type,
                                    std::string_view activity);

// The hash of the normalized text, which identifies a statement that has no query id. It is zero for an empty
// text.
uint64_t hash_statement(std::string_view text);

// The label that is shown in place of a statement's text: "(query id ...)", or else "(text hash ...)". It is
// empty if both arguments are zero.
std::string statement_label(uint64_t query_id, uint64_t text_hash);

// `charset` is iconv's name for the encoding of `text`. If it is empty, as it is for SQL_ASCII, the text is
// returned unchanged.
std::string to_utf8(std::string text, std::string_view charset);

// Replaces each line break or tab, together with the white space around it, with one space. At the start and
// the end of the text, no space is left.
std::string to_single_line(std::string_view text);

// Replaces each long select list with "...".
std::string without_select_lists(std::string_view text);

}  // namespace fastpaths
