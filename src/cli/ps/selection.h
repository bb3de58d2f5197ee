// Which rows are listed, and in what order.
#pragma once

#include <set>

#include "cli/ps/columns.h"

namespace fastpaths {

// As in ps, a process is listed if any criterion picks it. With no criterion, all are.
struct Selection {
  bool everything = false;
  std::set<int32_t> pids;
  std::set<int32_t> parents;
  std::set<platform::UserId> users;
  std::set<std::string> commands;

  bool has_criteria() const {
    return !pids.empty() || !parents.empty() || !users.empty() || !commands.empty();
  }
};

struct SortKey {
  const Column* column;
  bool descending;
};

void select_rows(std::vector<Row>& rows, const Selection& selection);

// Stable. Unknown values come last in either direction.
void sort_rows(std::vector<Row>& rows, const std::vector<SortKey>& keys);

// Puts children under their postmaster, behind `indent`. Sorts by `keys`, and then by start.
void arrange_forest(std::vector<Row>& rows, std::vector<SortKey> keys, const std::string& indent);

}  // namespace fastpaths
