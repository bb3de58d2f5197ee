// Chooses between two stored texts of the same statement.
#pragma once

#include "board/history_records.h"
#include "history/select_lists.h"

namespace fastpaths {

// The collector reads a statement from pg_stat_activity, which may have truncated it before its FROM. The
// backend has the whole statement, and can supply a better text later.
inline bool lacks_from_clause(const StatementTextRecord& record) {
  constexpr std::string_view kEllipsis = " ...";
  const std::string_view text = record.text;
  const bool is_truncated =
      text.size() > kEllipsis.size() && text.substr(text.size() - kEllipsis.size()) == kEllipsis;
  return is_truncated && ends_in_long_select_list(text);
}

// While pg_fastpaths.keep_constants is on, a statement can have both a normalized text and a text with its
// constants. The text with constants is preferred.
inline bool is_better_text(const StatementTextRecord& a, const StatementTextRecord& b) {
  if (a.has_constants != b.has_constants) return a.has_constants > b.has_constants;
  return lacks_from_clause(b) && !lacks_from_clause(a);
}

}  // namespace fastpaths
