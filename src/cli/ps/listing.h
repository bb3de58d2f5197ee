// Describes which processes the options of ps select, in what order, and with which columns.
#pragma once

#include <set>

#include "cli/ps/table.h"
#include "cli/source/live_board.h"

namespace fastpaths {

// As in ps, a process is listed if any criterion picks it. With no criterion, all are.
struct Selection {
  bool select_all = false;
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

struct ListingOptions {
  bool has_ps_options = false;  // some option of ps was given, so the postmaster is listed too
  Selection selection;
  std::vector<Field> fields;  // empty if the command line asks for no particular ones
  std::string default_fields;
  std::vector<SortKey> sort_keys;
  std::string forest_indent;
  TableLayout layout{};

  bool uses_column(bool (*predicate)(const Column&)) const {
    const auto matches = [=](const auto& use) { return predicate(*use.column); };
    return std::any_of(fields.begin(), fields.end(), matches) ||
           std::any_of(sort_keys.begin(), sort_keys.end(), matches);
  }

  bool needs_kernel_stats() const {
    return uses_column([](const Column& column) { return column.origin == ColumnOrigin::kKernel; }) ||
           !selection.commands.empty();
  }

  ProcessScope scope() const {
    return has_ps_options ? ProcessScope::kChildrenAndPostmaster : ProcessScope::kChildren;
  }

  // Selects and orders the rows.
  std::vector<ProcessRow> select_and_sort(std::vector<ProcessRow> rows) const;
};

}  // namespace fastpaths
