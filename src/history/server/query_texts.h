// Lets SQL functions read the activity history (our record of what all processes did), and the statement
// texts that are stored on the board (our shared memory segment). A text is returned only if the current
// settings allow it to be stored.
#pragma once

#include "history/history_data.h"
#include "pg/containers.h"

namespace fastpaths {

// Copies the requested blocks of the board's history into the current memory context. This can be cancelled.
HistorySnapshot read_history(Window window, uint32_t type_mask);

// Returns the window between a function's first two arguments, `since` and `until`. NULL means no limit.
Window window_from_arguments(FunctionCallInfo fcinfo);

// Like read_history(), but decodes the series.
HistoryData read_history_data(Window window, uint32_t type_mask);

// Returns a statement's text in this database's encoding, or an empty text if the history has none. The
// caller must check may_read_statements_of().
std::string_view statement_text_in(const HistoryData& data, const TextKey& key);

// Whether the current user may read the statement texts of `role`. All our views follow the rule of
// pg_stat_statements. Unlike in pg_stat_activity, being a member of the role is not enough.
bool may_read_statements_of(Oid role);

// Returns the text that is stored for a cell of the QueryTable, which has the lock statistics by statement.
// Returns a zeroed value if the cell has no text for this key. The caller must check
// may_read_statements_of().
QueryText query_table_text(const QueryKey& key, uint32_t cell);

// Returns the statement of an episode (a long statement, wait or idle transaction) in this database's
// encoding, or an empty text if the current user may not read it.
std::string_view readable_episode_query(const Episode& episode);

// Looks up the statement texts of a snapshot's samples. It has only the texts that the current user may read,
// converted to this database's encoding.
class SampledTexts {
 public:
  explicit SampledTexts(const HistorySnapshot& history);

  // Returns an empty text if there is none for this key.
  std::string_view find(const TextKey& key) const;

 private:
  Vector<StatementTextRecord> records_;  // sorted by key
};

}  // namespace fastpaths
