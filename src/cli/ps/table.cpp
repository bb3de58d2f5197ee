// See table.h.
#include "cli/ps/table.h"

#include "cli/ps/kernel_stats.h"
#include "cli/text/option_values.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

constexpr size_t kMaxFieldWidth = 65536;

Field parse_field(const std::string& item) {
  const size_t equals = std::min(item.find('='), item.size());
  const size_t colon = std::min(item.find(':'), equals);
  const Column& column = find_column(item.substr(0, colon));
  Heading heading{equals < item.size() ? item.substr(equals + 1) : std::string(column.header), column.width,
                  column.style};
  if (column.style == ColumnStyle::kPid) heading.width = pid_width();
  if (column.style != ColumnStyle::kText)
    heading.width = std::max(heading.width, to_printable(heading.text).width);
  if (colon < equals) {
    heading.width = parse_number<size_t>(item.substr(colon + 1, equals - colon - 1)).value_or(0);
    if (heading.width == 0 || heading.width > kMaxFieldWidth)
      throw Failure("the width in \"{}\" must be a number from 1 to {}", item, kMaxFieldWidth);
  }
  return {&column, heading, column.style == ColumnStyle::kCommand};
}

bool can_be_cut(ColumnStyle style) { return style == ColumnStyle::kCommand || style == ColumnStyle::kText; }

// Columns that do not fit the screen get as many screen widths as they need.
size_t line_width(const std::vector<Heading>& headings, const TableLayout& layout) {
  const size_t screen = layout.screen_width;
  size_t needed = headings.size() - 1;
  for (const Heading& heading : headings)
    needed += &heading == &headings.back() && can_be_cut(heading.style) ? layout.min_last_column_width
                                                                        : heading.width;
  return needed <= screen ? screen : (needed + screen - 1) / screen * screen;
}

PrintableText fit(const std::string& cell, ColumnStyle style, size_t room) {
  PrintableText text = to_printable(cell, can_be_cut(style) ? room : kUnlimitedWidth);
  if (style != ColumnStyle::kUser || text.width <= room || room == 0) return text;
  text = to_printable(cell, room - 1);
  return {text.text + "+", text.width + 1};
}

// A value that is too long pushes the later ones aside, and they close up again as soon as they have room.
void append_line(std::string& out, const std::vector<Heading>& headings, const Cells& cells, size_t limit,
                 bool is_header) {
  size_t planned = 0;
  size_t reached = 0;
  for (size_t i = 0; i < headings.size(); ++i) {
    const Heading& heading = headings[i];
    const size_t earliest = std::max(planned, i == 0 ? 0 : reached + 1);
    const size_t room = i + 1 < headings.size() ? heading.width : limit - std::min(limit, earliest);
    const PrintableText text = is_header ? to_printable(cells[i]) : fit(cells[i], heading.style, room);
    const bool to_the_right = heading.style == ColumnStyle::kNumber || heading.style == ColumnStyle::kPid;
    const size_t padding = to_the_right && text.width < heading.width ? heading.width - text.width : 0;
    const size_t begin = std::max(earliest, planned + padding);
    out.append(begin - reached, ' ').append(text.text);
    reached = begin + text.width;
    planned += heading.width + 1;
  }
  out += '\n';
}

}  // namespace

std::vector<Field> parse_fields(const std::string& list) {
  std::vector<Field> fields;
  for (const std::string& item : split_list(list)) fields.push_back(parse_field(item));
  return fields;
}

std::string format_table(std::vector<Heading> headings, const std::vector<Cells>& lines,
                         const TableLayout& layout) {
  Cells header;
  for (size_t i = 0; i < headings.size(); ++i) {
    Heading& heading = headings[i];
    header.push_back(heading.text);
    if (heading.width != 0) continue;
    heading.width = to_printable(heading.text).width;
    for (const Cells& cells : lines) heading.width = std::max(heading.width, to_printable(cells[i]).width);
  }
  const size_t limit = line_width(headings, layout);
  std::string out;
  if (layout.with_header && header != Cells(header.size())) append_line(out, headings, header, limit, true);
  for (const Cells& cells : lines) append_line(out, headings, cells, limit, false);
  return out;
}

std::string format_rows(const std::vector<Field>& fields, const std::vector<ProcessRow>& rows,
                        const TableLayout& layout) {
  std::vector<Heading> headings;
  headings.reserve(fields.size());
  bool needs_kernel_stats = false;
  for (const Field& field : fields) {
    headings.push_back(field.heading);
    needs_kernel_stats |= field.column->origin == ColumnOrigin::kKernel;
  }
  std::vector<Cells> lines;
  lines.reserve(rows.size());
  for (const ProcessRow& row : rows) {
    if (needs_kernel_stats && row.server->are_processes_visible() && row.kernel_stats().state == '\0')
      continue;  // it has just exited
    Cells& cells = lines.emplace_back();
    cells.reserve(fields.size());
    for (const Field& field : fields) {
      cells.push_back(cell_text(*field.column, row));
      if (field.shows_tree) cells.back().insert(0, row.tree_prefix).append(row.tree_suffix);
    }
  }
  return format_table(std::move(headings), lines, layout);
}

}  // namespace fastpaths
