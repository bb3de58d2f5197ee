// Formats text as a table, with every cell at exactly the position where ps would put it.
#pragma once

#include "cli/ps/columns.h"
#include "cli/text/output.h"

namespace fastpaths {

// A column of this width is made as wide as its header or its longest cell.
constexpr size_t kAutomaticWidth = 0;

// The header text and the layout of one column of a table.
struct Heading {
  std::string text;
  size_t width;  // in terminal columns, or kAutomaticWidth
  ColumnStyle style;
};

// One item of -o: a Column, with the header and the width that the user may have chosen for it.
struct Field {
  const Column* column;
  Heading heading;
  bool shows_tree;  // each cell is put between the row's tree_prefix and tree_suffix
};

// Parses a list of NAME[:WIDTH][=HEADER], separated by commas or spaces. Throws if the list is invalid.
std::vector<Field> parse_fields(const std::string& list);

struct TableLayout {
  size_t screen_width;
  bool with_header = true;  // as in ps, the header line is also left out if all its texts are empty

  // If the last column can be truncated, the lines are made long enough to give it at least this width.
  size_t min_last_column_width = 3;
};

// Makes a statement printable. One that is wider than `room` loses its select lists, and then its end.
PrintableText fit_statement(const std::string& statement, size_t room);

// The texts of one line of a table.
using Cells = std::vector<std::string>;

// Each line of the result ends with a newline. The cells may contain any bytes, and are made printable here.
std::string format_table(std::vector<Heading> headings, const std::vector<Cells>& lines,
                         const TableLayout& layout);

// Formats a table of processes. If a field comes from the kernel, any process that has just exited is left
// out.
std::string format_rows(const std::vector<Field>& fields, const std::vector<ProcessRow>& rows,
                        const TableLayout& layout);

}  // namespace fastpaths
