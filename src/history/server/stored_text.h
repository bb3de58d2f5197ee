// Turns a statement as it was sent into the text that may outlast it. Every text that the board keeps, other
// than each process's present one, passes through text_to_store().
#pragma once

#include "board/history_records.h"
#include "history/normalize.h"

namespace fastpaths {

struct SentText {
  std::string_view text;  // empty if it is not known
  bool is_cut;            // it may be only the beginning of what was sent
};

// Whether the server may have cut this text to track_activity_query_size.
bool fills_activity_record(std::string_view text);

// One statement of a client's message. `index` is that of a StatementPosition.
SentText statement_in(const SentText& message, uint64_t index);

// Empty if the message has several.
SentText only_statement_in(const SentText& message);

// We cannot see where a background worker's statements end. If it has no query id, all that it reports counts
// as one statement.
SentText statement_of_worker(const SentText& message, uint64_t query_id);

// The part of a message that may be stored if its statement has failed. Which of several failed is not known.
SentText failed_statement_in(const SentText& message);

struct StoredText {
  std::string_view text;  // in the caller's buffer, or part of the statement
  uint64_t hash;          // of the normalized text, even if constants are kept
  bool has_constants;
};
using TextBuffer = std::array<char, kMaxStoredText>;

// The text is normalized unless pg_fastpaths.keep_constants is on. `encoding` is that of the statement.
StoredText text_to_store(const SentText& statement, int encoding, TextBuffer& buffer);

// The text as it is, cut at a character to the size that the board keeps.
std::string_view cut_to_stored_size(std::string_view text, int encoding);

// The texts that the present settings do not allow on the board.
TextsToWipe texts_to_wipe();

}  // namespace fastpaths
