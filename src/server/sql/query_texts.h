// The texts of statements that the board keeps, for those who may read them.
#pragma once

#include "board/past_snapshot.h"
#include "server/pg/containers.h"

namespace fastpaths {

// The rule of pg_stat_statements, which is stricter than that of pg_stat_activity: a text is that of one
// call, with its constants.
bool sees_statements_of(Oid role);

// Of a cell of the table of queries. Zeroed if it has none for that key.
QueryText kept_text(const QueryKey& key, uint32_t cell);

// Those of the past that the caller may read, in our encoding.
class SampledTexts {
 public:
  explicit SampledTexts(const PastSnapshot& past);

  // Empty if there is none.
  std::string_view of(const TextKey& key) const;

 private:
  Vector<PastText> texts_;
};

}  // namespace fastpaths
