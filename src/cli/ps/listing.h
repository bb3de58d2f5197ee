// What the options of ps ask for: which processes, in what order, and in which columns.
#pragma once

#include "cli/ps/selection.h"
#include "cli/ps/table.h"

namespace fastpaths {

struct Listing {
  bool as_ps = false;  // some option of ps was given, so the postmaster is listed too
  Selection selection;
  std::vector<Field> fields;  // empty if the command line asks for no particular ones
  std::string default_fields;
  std::vector<SortKey> sort;
  std::string forest_indent;
  TableLayout layout{};

  bool needs_kernel() const {
    const auto is_kernels = [](const auto& use) { return use.column->origin == ColumnOrigin::kKernel; };
    return std::any_of(fields.begin(), fields.end(), is_kernels) ||
           std::any_of(sort.begin(), sort.end(), is_kernels) || !selection.commands.empty();
  }

  // Selects and orders the rows.
  std::vector<Row> arranged(std::vector<Row> rows) const {
    select_rows(rows, selection);
    forest_indent.empty() ? sort_rows(rows, sort) : arrange_forest(rows, sort, forest_indent);
    return rows;
  }
};

}  // namespace fastpaths
