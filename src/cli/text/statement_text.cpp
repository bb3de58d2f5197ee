// Implements statements.h on top of the normalizer that the server uses.
#include "cli/text/statement_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "board/records.h"
#include "history/normalize.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

// A text that was stored as it was sent has been cut at a character just before 1,024 bytes.
constexpr size_t kShortestCutText = 1020;

std::string normalize_to_string(std::string_view text, bool is_cut) {
  // A placeholder can be longer than its literal.
  std::string result(4 * text.size() + 64, '\0');
  result.resize(normalize(text, is_cut, result.data(), result.size()).text.size());
  return result;
}

}  // namespace

std::string normalize_recorded_text(const std::string& text, std::string_view backend_type,
                                    std::string_view activity) {
  if (!reports_sql(backend_type)) return text;
  const std::string_view certain = activity == kAborted ? certain_part_of_failed(text) : text;
  if (certain.size() < text.size()) return normalize_to_string(certain, true);
  std::string result = normalize_to_string(text, false);
  const bool was_cut = result != text && text.size() >= kShortestCutText;
  return was_cut ? normalize_to_string(text, true) : result;
}

uint64_t hash_statement(std::string_view text) { return text.empty() ? 0 : hash_of_normalized(text, false); }

std::string statement_label(uint64_t query_id, uint64_t text_hash) {
  if (query_id != 0) return fmt::format("(query id {})", static_cast<int64_t>(query_id));
  return text_hash != 0 ? fmt::format("(text hash {:016x})", text_hash) : "";
}

std::string to_utf8(std::string text, std::string_view charset) {
  const bool is_ascii = std::all_of(text.begin(), text.end(), [](char c) { return (c & 0x80) == 0; });
  if (is_ascii || charset.empty() || charset == "UTF-8") return text;
  return platform::convert_to_utf8(std::move(text), charset);
}

std::string to_single_line(std::string_view text) {
  std::string line;
  for (size_t at = 0; (at = text.find_first_of("\t\n\r")) != std::string_view::npos;) {
    const std::string_view part = text.substr(0, at);
    line += part.substr(0, part.find_last_not_of(' ') + 1);
    text.remove_prefix(std::min(text.find_first_not_of(" \t\n\r", at), text.size()));
    if (!line.empty() && !text.empty()) line += ' ';
  }
  return line += text;
}

}  // namespace fastpaths
