// The one table of columns, which drives -o, --sort, --json and --help.
#pragma once

#include <variant>

#include "cli/source/process_row.h"

namespace fastpaths {

// The first alternative is "unknown".
using CellValue = std::variant<std::monostate, int64_t, double, std::string, std::vector<int32_t>>;

enum class ColumnStyle {
  kNumber,   // set to the right
  kPid,      // a number as wide as the largest pid
  kWord,     // set to the left; pushes later columns aside if it is too long
  kUser,     // cut to its width, with a plus sign
  kCommand,  // cut to its width or, in the last column, to the screen; indented in a tree
  kText,     // as wide as its longest value, unless a width is asked for
};

enum class ColumnOrigin {
  kPostgres,     // what ps does not have
  kPsAndBoard,   // what ps has, and the board knows too
  kKernel,       // needs the process to be alive and in sight
  kUnavailable,  // this system has no such thing
};

struct Column {
  std::string_view names;  // separated by blanks
  std::string_view header;
  size_t width;
  ColumnStyle style;
  ColumnOrigin origin;
  CellValue (*value)(const ProcessRow&);
  std::string (*text)(const ProcessRow&) = nullptr;  // if not simply the value
  std::string_view json_key = {};                    // if it has one
};

const std::vector<Column>& all_columns();

// Throws if there is none of that name.
const Column& find_column(std::string_view name);

CellValue cell_value(const Column& column, const ProcessRow& row);

// The row's value for people to read. A dash is unknown or none.
std::string cell_text(const Column& column, const ProcessRow& row);

}  // namespace fastpaths
