// Describes which processes the options of ps select, in what order, and with which columns.
#pragma once

#include <set>

#include "cli/ps/table.h"
#include "cli/source/live_board.h"

namespace fastpaths {

// As in ps, a process is listed if it matches any of the criteria. Without criteria, every process is listed.
struct Selection {
  bool select_all = false;  // -e, -A, a or x, which override the criteria
  std::set<int32_t> pids;
  std::set<int32_t> parents;
  std::set<platform::UserId> users;
  std::set<std::string> commands;  // the program names of -C

  bool has_criteria() const {
    return !pids.empty() || !parents.empty() || !users.empty() || !commands.empty();
  }
};

struct SortKey {
  const Column* column;
  bool descending;
};

struct ListingOptions {
  // True if the command line has a BSD-style option, selects processes, chooses columns, or asks for a tree.
  // The listing then includes the postmaster and has the default columns of ps.
  bool imitates_ps = false;

  Selection selection;
  std::vector<Field> fields;   // empty if the command line chooses no columns
  std::string default_fields;  // the columns of a plain listing if `fields` is empty, in the syntax of -o
  std::vector<SortKey> sort_keys;
  std::string forest_indent;  // what --forest or -H puts before a child's command; empty without them
  TableLayout layout{};

  // Whether a column, a sort key or -C needs the kernel's statistics about the processes.
  bool needs_kernel_stats() const;

  // Whether a column or a sort key needs the processes' I/O.
  bool needs_io() const;

  ProcessScope scope() const {
    return imitates_ps ? ProcessScope::kChildrenAndPostmaster : ProcessScope::kChildren;
  }

  // Returns the selected rows in the requested order. For a tree, it also sets their tree_prefix.
  std::vector<ProcessRow> select_and_sort(std::vector<ProcessRow> rows) const;
};

}  // namespace fastpaths
