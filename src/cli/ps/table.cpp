// Parses the column lists of -o, and lays tables out by the rules of procps 4. All widths and positions are
// in terminal columns, not in bytes.
#include "cli/ps/table.h"

#include "cli/ps/kernel_stats.h"
#include "cli/text/option_values.h"
#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

constexpr size_t kMaxFieldWidth = 65536;
constexpr size_t kColumnGap = 1;  // the blank between two columns

// The width of a field for which the user has not chosen one.
size_t default_width(const Column& column, const std::string& header) {
  if (column.style == ColumnStyle::kText || column.style == ColumnStyle::kStatement) return kAutomaticWidth;
  const size_t value_width = column.style == ColumnStyle::kPid ? pid_width() : column.width;
  return std::max(value_width, to_printable(header).width);
}

// Parses NAME[:WIDTH][=HEADER].
Field parse_field(const std::string& item) {
  const size_t equals_sign = item.find('=');
  const std::string name_and_width = item.substr(0, equals_sign);
  const size_t colon = name_and_width.find(':');
  const Column& column = find_column(name_and_width.substr(0, colon));

  Field field{};
  field.column = &column;
  field.shows_tree = column.style == ColumnStyle::kCommand;
  Heading& heading = field.heading;
  heading.style = column.style;
  heading.text = equals_sign == std::string::npos ? std::string(column.header) : item.substr(equals_sign + 1);
  if (colon == std::string::npos) {
    heading.width = default_width(column, heading.text);
  } else {
    heading.width = parse_number<size_t>(name_and_width.substr(colon + 1)).value_or(0);
    if (heading.width == 0 || heading.width > kMaxFieldWidth)
      throw Failure("the width in \"{}\" must be a number from 1 to {}", item, kMaxFieldWidth);
  }
  return field;
}

bool is_right_aligned(ColumnStyle style) {
  return style == ColumnStyle::kNumber || style == ColumnStyle::kPid;
}

// Whether a cell that is too wide simply loses its end.
bool is_truncatable(ColumnStyle style) {
  return style == ColumnStyle::kCommand || style == ColumnStyle::kText || style == ColumnStyle::kStatement;
}

// The width at which the last column is truncated. As in ps, this is the smallest multiple of the screen
// width that has room for all the columns.
size_t max_line_width(const std::vector<Heading>& headings, const TableLayout& layout) {
  const Heading& last = headings.back();
  size_t needed = is_truncatable(last.style) ? layout.min_last_column_width : last.width;
  for (size_t i = 0; i + 1 < headings.size(); ++i) needed += headings[i].width + kColumnGap;

  const size_t screen = layout.screen_width;
  if (needed <= screen) return screen;
  const size_t screens_needed = (needed + screen - 1) / screen;
  return screens_needed * screen;
}

// Makes a cell printable, and truncates it to `room` if its style allows that. A truncated user name ends
// with "+", as in ps.
PrintableText fit_cell(const std::string& cell, ColumnStyle style, size_t room) {
  if (style == ColumnStyle::kStatement) return fit_statement(cell, room);
  if (is_truncatable(style)) return to_printable(cell, room);
  PrintableText whole = to_printable(cell);
  if (style != ColumnStyle::kUser || whole.width <= room || room == 0) return whole;
  const PrintableText truncated = to_printable(cell, room - 1);
  return {truncated.text + "+", truncated.width + 1};
}

// A cell that is wider than its column pushes the following cells to the right. They return to their own
// columns as soon as there is room. The cells of the header line are never truncated.
void append_line(std::string& table, const std::vector<Heading>& headings, const Cells& cells,
                 size_t max_width, bool is_header) {
  size_t column_start = 0;  // where this column begins if no cell is too wide
  size_t line_end = 0;      // the width of what has been written to this line
  for (size_t i = 0; i < headings.size(); ++i) {
    const Heading& heading = headings[i];
    const size_t earliest_start = i == 0 ? 0 : std::max(column_start, line_end + kColumnGap);

    // The last column may use the rest of the line.
    const bool is_last = i + 1 == headings.size();
    const size_t room = is_last ? max_width - std::min(max_width, earliest_start) : heading.width;
    const PrintableText cell = is_header ? to_printable(cells[i]) : fit_cell(cells[i], heading.style, room);

    size_t start = earliest_start;
    if (is_right_aligned(heading.style) && cell.width < heading.width)
      start = std::max(start, column_start + heading.width - cell.width);
    table.append(start - line_end, ' ');
    table += cell.text;

    line_end = start + cell.width;
    column_start += heading.width + kColumnGap;
  }
  table += '\n';
}

// Gives each column that has kAutomaticWidth the width of its header or its longest cell.
void set_automatic_widths(std::vector<Heading>& headings, const std::vector<Cells>& lines) {
  for (size_t i = 0; i < headings.size(); ++i) {
    Heading& heading = headings[i];
    if (heading.width != kAutomaticWidth) continue;
    heading.width = to_printable(heading.text).width;
    for (const Cells& cells : lines) heading.width = std::max(heading.width, to_printable(cells[i]).width);
  }
}

}  // namespace

std::vector<Field> parse_fields(const std::string& list) {
  std::vector<Field> fields;
  for (const std::string& item : split_list(list)) fields.push_back(parse_field(item));
  return fields;
}

PrintableText fit_statement(const std::string& statement, size_t room) {
  PrintableText whole = to_printable(statement);
  return whole.width <= room ? whole : to_printable(without_select_lists(statement), room);
}

std::string format_table(std::vector<Heading> headings, const std::vector<Cells>& lines,
                         const TableLayout& layout) {
  set_automatic_widths(headings, lines);
  const size_t max_width = max_line_width(headings, layout);

  Cells header;
  bool has_header_text = false;
  for (const Heading& heading : headings) {
    header.push_back(heading.text);
    if (!heading.text.empty()) has_header_text = true;
  }

  std::string table;
  if (layout.with_header && has_header_text)
    append_line(table, headings, header, max_width, /*is_header=*/true);
  for (const Cells& cells : lines) append_line(table, headings, cells, max_width, /*is_header=*/false);
  return table;
}

std::string format_rows(const std::vector<Field>& fields, const std::vector<ProcessRow>& rows,
                        const TableLayout& layout) {
  std::vector<Heading> headings;
  headings.reserve(fields.size());
  bool needs_kernel_stats = false;
  for (const Field& field : fields) {
    headings.push_back(field.heading);
    if (field.column->is_from_kernel()) needs_kernel_stats = true;
  }

  std::vector<Cells> lines;
  lines.reserve(rows.size());
  for (const ProcessRow& row : rows) {
    if (needs_kernel_stats && has_exited(row)) continue;
    Cells& cells = lines.emplace_back();
    cells.reserve(fields.size());
    for (const Field& field : fields) {
      std::string text = cell_text(*field.column, row);
      if (field.shows_tree) text.insert(0, row.tree_prefix).append(row.tree_suffix);
      cells.push_back(std::move(text));
    }
  }
  return format_table(std::move(headings), lines, layout);
}

}  // namespace fastpaths
