// Sets cells out in columns, to the same positions as ps does.
#pragma once

#include "cli/ps/columns.h"

namespace fastpaths {

struct Heading {
  std::string text;
  size_t width;  // for Style::kText, zero is as wide as needed
  ColumnStyle style;
};

// A column as -o asks for it.
struct Field {
  const Column* column;
  Heading heading;
  bool shows_tree;  // its cells begin with the row's indent
};

// Reads NAME[:WIDTH][=HEADER], any number of them, separated by commas or blanks.
std::vector<Field> parse_fields(const std::string& list);

struct TableLayout {
  size_t screen_width;
  bool with_header = true;           // as in ps, there is none if every heading is empty
  size_t min_last_column_width = 3;  // of a last column that can be cut
};

using Cells = std::vector<std::string>;

// Lines, each with its newline. Cells may hold any bytes.
std::string format_table(std::vector<Heading> headings, const std::vector<Cells>& lines,
                         const TableLayout& layout);
std::string format_rows(const std::vector<Field>& fields, const std::vector<ProcessRow>& rows,
                        const TableLayout& layout);

}  // namespace fastpaths
