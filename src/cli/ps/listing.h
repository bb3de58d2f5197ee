// What the options of ps ask for: which processes, in what order, and in which columns.
#pragma once

#include "cli/ps/selection.h"
#include "cli/ps/table.h"
#include "cli/source/source.h"

namespace fastpaths {

struct Listing {
  bool as_ps = false;  // some option of ps was given, so the postmaster is listed too
  Selection selection;
  std::vector<Field> fields;  // empty if the command line asks for no particular ones
  std::string default_fields;
  std::vector<SortKey> sort;
  std::string forest_indent;
  TableLayout layout{};

  bool uses_column(bool (*is_such)(const Column&)) const {
    const auto matches = [=](const auto& use) { return is_such(*use.column); };
    return std::any_of(fields.begin(), fields.end(), matches) ||
           std::any_of(sort.begin(), sort.end(), matches);
  }

  bool needs_kernel() const {
    return uses_column([](const Column& column) { return column.origin == ColumnOrigin::kKernel; }) ||
           !selection.commands.empty();
  }

  Wanted wanted() const { return {as_ps}; }

  // Selects and orders the rows.
  std::vector<Row> arranged(std::vector<Row> rows) const {
    select_rows(rows, selection);
    forest_indent.empty() ? sort_rows(rows, sort) : arrange_forest(rows, sort, forest_indent);
    return rows;
  }
};

}  // namespace fastpaths
