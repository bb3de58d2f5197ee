// Picks one statement out of a message (a client's query string) with our lexer, and normalizes it or not
// according to the settings.
#include "history/server/stored_text.h"

#include "extension/core/settings.h"
#include "history/normalize.h"
#include "history/select_lists.h"
#include "pg/compat.h"

namespace fastpaths {
namespace {

// A statement that is too long loses its select lists, and then its end.
std::string_view fit_with_constants(std::string_view text, int encoding, TextBuffer& buffer) {
  if (text.size() <= buffer.size()) return truncate_to_stored_size(text, encoding);
  size_t length = 0;
  elide_select_lists(text, [&](std::string_view part) {
    length += part.copy(buffer.data() + length, buffer.size() - length);
  });
  return truncate_to_stored_size({buffer.data(), length}, encoding);
}

}  // namespace

bool may_be_truncated_by_server(std::string_view text) {
  // The setting includes the terminating NUL.
  return text.size() + 1 >= static_cast<size_t>(pgstat_track_activity_query_size);
}

SentText statement_in(const SentText& message, uint64_t index) {
  if (index == StatementPosition::kOnlyStatement) return only_statement_in(message);
  // When a client binds a statement that was created by PREPARE, the server reports the whole message that
  // contained the PREPARE. If query ids are off, `index` is then 0, even if the bound statement is not the
  // first.
  const bool may_be_bound_statement = index == 0 && SqlLexer(message.text).peek().is_keyword("prepare");
  if (may_be_bound_statement) return only_statement_in(message);
  const StatementText statement = find_statement(message.text, index);
  const bool is_truncated = message.is_truncated && !statement.is_terminated;
  return {statement.text, is_truncated};
}

SentText only_statement_in(const SentText& message) {
  const StatementText first = find_statement(message.text, /*index=*/0);
  const bool has_second = !find_statement(message.text, /*index=*/1).text.empty();
  const bool may_have_lost_second = message.is_truncated && first.is_terminated;
  if (has_second || may_have_lost_second) return {};
  return {first.text, message.is_truncated};
}

SentText failed_statement_in(const SentText& message) {
  const SentText statement = only_statement_in(message);
  if (settings.keep_constants) return statement;
  const std::string_view safe_prefix = safe_prefix_of_failed_statement(statement.text);
  const bool is_shortened = safe_prefix.size() < statement.text.size();
  return {safe_prefix, statement.is_truncated || is_shortened};
}

SentText statement_of_background_worker(const SentText& message, uint64_t query_id) {
  // A query id belongs to one statement, and a background worker does not publish which statement of its text
  // is running.
  return query_id != 0 ? only_statement_in(message) : message;
}

StoredText text_to_store(const SentText& statement, int encoding, TextBuffer& buffer) {
  if (statement.text.empty()) return {};
  const NormalizedText normalized =
      normalize(statement.text, statement.is_truncated, buffer.data(), buffer.size());
  if (!settings.keep_constants) return {normalized.text, normalized.hash, /*has_constants=*/false};
  return {fit_with_constants(statement.text, encoding, buffer), normalized.hash, /*has_constants=*/true};
}

std::string_view truncate_to_stored_size(std::string_view text, int encoding) {
  if (text.empty() || !PG_VALID_BE_ENCODING(encoding)) return {};
  const auto length = static_cast<int>(text.size());
  const int limit = std::min<int>(length, kMaxStoredTextBytes);
  return text.substr(0, pg_encoding_mbcliplen(encoding, text.data(), length, limit));
}

TextsToWipe texts_to_wipe() {
  if (!settings.track_query_text) return TextsToWipe::kAll;
  return settings.keep_constants ? TextsToWipe::kNone : TextsToWipe::kOnlyWithConstants;
}

}  // namespace fastpaths
