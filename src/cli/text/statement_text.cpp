// Prepares statement texts for display. Constants are removed by the same normalizer that the extension uses
// inside the server, so both give the same texts and hashes.
#include "cli/text/statement_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "board/records.h"
#include "history/normalize.h"
#include "history/select_lists.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

// A statement that was stored with its constants was truncated to 1,024 bytes, at a character boundary, which
// can remove a few more bytes. So a stored text of at least this length may be incomplete.
constexpr size_t kShortestTruncatedText = 1020;

std::string normalize_to_string(std::string_view text, bool is_truncated) {
  // The text can grow, because a placeholder such as $10 can be longer than the literal that it replaces.
  constexpr size_t kGrowthFactor = 4;
  constexpr size_t kSpareBytes = 64;
  std::string buffer(kGrowthFactor * text.size() + kSpareBytes, '\0');
  const size_t length = normalize(text, is_truncated, buffer.data(), buffer.size()).text.size();
  buffer.resize(length);
  return buffer;
}

}  // namespace

std::string normalize_recorded_text(const std::string& text, std::string_view backend_type,
                                    std::string_view activity) {
  if (!backend_type_reports_sql(backend_type)) return text;

  // A statement that failed may have a misplaced quote, which would make the contents of a string look like
  // SQL. So everything from the first string literal onward is dropped.
  if (activity == kIdleInAbortedTransaction) {
    const std::string_view safe_prefix = safe_prefix_of_failed_statement(text);
    if (safe_prefix.size() < text.size()) return normalize_to_string(safe_prefix, /*is_truncated=*/true);
  }

  // A recording does not say whether a text was truncated. We assume so if the text is long enough and is not
  // yet normalized.
  std::string normalized = normalize_to_string(text, /*is_truncated=*/false);
  const bool was_already_normalized = normalized == text;
  if (was_already_normalized || text.size() < kShortestTruncatedText) return normalized;
  return normalize_to_string(text, /*is_truncated=*/true);
}

uint64_t hash_statement(std::string_view text) {
  return text.empty() ? 0 : hash_of_normalized(text, /*is_truncated=*/false);
}

std::string statement_label(uint64_t query_id, uint64_t text_hash) {
  // The server shows query ids as signed numbers.
  if (query_id != 0) return fmt::format("(query id {})", static_cast<int64_t>(query_id));
  if (text_hash != 0) return fmt::format("(text hash {:016x})", text_hash);
  return "";
}

std::string to_utf8(std::string text, std::string_view charset) {
  const bool is_ascii = std::all_of(text.begin(), text.end(), [](char byte) { return (byte & 0x80) == 0; });
  if (is_ascii || charset.empty() || charset == "UTF-8") return text;
  return platform::convert_to_utf8(std::move(text), charset);
}

std::string to_single_line(std::string_view text) {
  std::string line;
  while (true) {
    const size_t line_break = text.find_first_of("\t\n\r");
    if (line_break == std::string_view::npos) break;

    std::string_view before_break = text.substr(0, line_break);
    while (!before_break.empty() && before_break.back() == ' ') before_break.remove_suffix(1);
    line += before_break;

    const size_t next_word = std::min(text.find_first_not_of(" \t\n\r", line_break), text.size());
    text.remove_prefix(next_word);
    if (!line.empty() && !text.empty()) line += ' ';
  }
  line += text;
  return line;
}

std::string without_select_lists(std::string_view text) {
  std::string shortened;
  elide_select_lists(text, [&](std::string_view part) { shortened += part; });
  return shortened;
}

}  // namespace fastpaths
