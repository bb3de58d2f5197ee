// The texts of statements that the board keeps, for those who may read them.
#pragma once

#include "history/history_snapshot.h"
#include "pg/containers.h"

namespace fastpaths {

// Copies the blocks of those types for a window of the board's past. The query can be cancelled meanwhile.
HistorySnapshot read_history(Window window, uint32_t types);

// Every view applies this rule to a statement's text. It is the rule of pg_stat_statements, which is stricter
// than that of pg_stat_activity: being a member of the role is not enough.
bool may_read_statements_of(Oid role);

// Of a cell of the table of queries. Zeroed if it has none for that key.
QueryText kept_text(const QueryKey& key, uint32_t cell);

// An episode's statement in our encoding. Empty if the caller may not read it.
std::string_view readable_text(const Episode& episode);

// Those of the past that the caller may read, in our encoding.
class SampledTexts {
 public:
  explicit SampledTexts(const HistorySnapshot& history);

  // Empty if there is none.
  std::string_view of(const TextKey& key) const;

 private:
  Vector<StatementTextRecord> texts_;
};

}  // namespace fastpaths
