// Declares the columns that a listing can show. The same table of columns serves -o, --sort, --json and
// --help.
#pragma once

#include <variant>

#include "cli/source/process_row.h"

namespace fastpaths {

// A value as it is sorted, and as --json prints it. std::monostate means unknown. The vector is a list of
// pids.
using CellValue = std::variant<std::monostate, int64_t, double, std::string, std::vector<int32_t>>;

// How a column is aligned, and what happens to a value that is too wide. kNumber and kPid are aligned to the
// right, and the others to the left.
enum class ColumnStyle {
  kNumber,     // never truncated
  kPid,        // like kNumber, but the column is as wide as the system's largest pid
  kWord,       // never truncated
  kUser,       // truncated, with a plus sign at the end
  kCommand,    // truncated; this is the column that --forest indents
  kText,       // truncated, but by default the column is as wide as its longest value
  kStatement,  // like kText, but a value that is too wide loses its select lists first
};

// Where the values of a column come from.
enum class ColumnOrigin {
  kPostgres,       // the server; ps has no such column
  kPsAndBoard,     // a column of ps, but our value comes from the board (our shared memory)
  kKernel,         // the kernel, so the process must be alive and visible to this program
  kKernelNotInPs,  // like kKernel, but ps has no such column
  kUnavailable,    // nowhere, because this operating system has no such value
};

struct Column {
  std::string_view names;  // the names that -o and --sort accept, separated by spaces
  std::string_view header;
  size_t width;  // the default width; zero for ColumnStyle::kText
  ColumnStyle style;
  ColumnOrigin origin;
  CellValue (*value)(const ProcessRow&);
  std::string (*text)(const ProcessRow&) = nullptr;  // null if a table shows the value as it is
  std::string_view json_key = {};                    // empty if --json leaves the column out

  bool is_from_kernel() const {
    return origin == ColumnOrigin::kKernel || origin == ColumnOrigin::kKernelNotInPs;
  }
};

const std::vector<Column>& all_columns();

// Finds a column by any of its names, or by its JSON key. Throws if there is no such column.
const Column& find_column(std::string_view name);

CellValue cell_value(const Column& column, const ProcessRow& row);

// The text that a table shows. A dash means unknown or none, except that the columns about blocking show a
// question mark for unknown.
std::string cell_text(const Column& column, const ProcessRow& row);

}  // namespace fastpaths
