// Picks one statement out of a client's message (its query string), and converts it into the text that may be
// stored after the statement has ended. Every SQL text on the board (our shared memory segment), except each
// process's current query, passes through text_to_store().
#pragma once

#include "board/history_records.h"
#include "history/normalize.h"

namespace fastpaths {

// A message, or one statement of a message, as the client sent it.
struct SentText {
  std::string_view text;  // empty if the text is not known
  bool is_truncated;      // the text may be only the beginning of what was sent
};

// Whether the server may have truncated this text to track_activity_query_size.
bool may_be_truncated_by_server(std::string_view text);

// Returns one statement of a client's message. `index` counts from 0, or is
// StatementPosition::kOnlyStatement.
SentText statement_in(const SentText& message, uint64_t index);

// Returns the message's statement, or an empty text if the message may have more than one.
SentText only_statement_in(const SentText& message);

// A background worker does not publish which of its statements is running. If the worker has a query id, its
// text is used only if the text is a single statement. Without a query id, the whole text counts as one
// statement.
SentText statement_of_background_worker(const SentText& message, uint64_t query_id);

// Returns the part of a failed statement that is safe to store. If the message has several statements, it is
// not known which of them failed, and the result is empty.
SentText failed_statement_in(const SentText& message);

struct StoredText {
  std::string_view text;  // points into the caller's buffer or, if it has constants, into the statement
  uint64_t hash;          // of the normalized text, even if the constants are kept
  bool has_constants;     // the text still has its SQL literals
};

using TextBuffer = std::array<char, kMaxStoredTextBytes>;

// The text is normalized unless pg_fastpaths.keep_constants is on. `encoding` is that of the statement.
StoredText text_to_store(const SentText& statement, int encoding, TextBuffer& buffer);

// Truncates a text to at most kMaxStoredTextBytes bytes, at a character boundary.
std::string_view truncate_to_stored_size(std::string_view text, int encoding);

// Returns which texts the current settings do not allow on the board.
TextsToWipe texts_to_wipe();

}  // namespace fastpaths
