// See table.h.
#include "cli/ps/table.h"

#include "cli/ps/kernel_stats.h"
#include "cli/text/output.h"
#include "cli/text/words.h"

namespace fastpaths {
namespace {

constexpr size_t kMaxFieldWidth = 65536;

Field parse_field(const std::string& item) {
  const size_t equals = std::min(item.find('='), item.size());
  const size_t colon = std::min(item.find(':'), equals);
  const Column& column = find_column(item.substr(0, colon));
  Heading heading{equals < item.size() ? item.substr(equals + 1) : std::string(column.header), column.width,
                  column.style};
  if (column.style == Style::kPid) heading.width = pid_width();
  if (column.style != Style::kText) heading.width = std::max(heading.width, printable(heading.text).width);
  if (colon < equals) {
    heading.width = to_number<size_t>(item.substr(colon + 1, equals - colon - 1)).value_or(0);
    if (heading.width == 0 || heading.width > kMaxFieldWidth)
      throw Failure("the width in \"{}\" must be a number from 1 to {}", item, kMaxFieldWidth);
  }
  return {&column, heading, column.style == Style::kCommand};
}

bool can_be_cut(Style style) { return style == Style::kCommand || style == Style::kText; }

// Columns that do not fit the screen get as many screen widths as they need.
size_t line_width(const std::vector<Heading>& headings, const TableLayout& layout) {
  const size_t screen = layout.screen_width;
  size_t needed = headings.size() - 1;
  for (const Heading& heading : headings)
    needed +=
        &heading == &headings.back() && can_be_cut(heading.style) ? layout.least_last_width : heading.width;
  return needed <= screen ? screen : (needed + screen - 1) / screen * screen;
}

Printable fit(const std::string& cell, Style style, size_t room) {
  Printable text = printable(cell, can_be_cut(style) ? room : kUnlimited);
  if (style != Style::kUser || text.width <= room || room == 0) return text;
  text = printable(cell, room - 1);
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
    const Printable text = is_header ? printable(cells[i]) : fit(cells[i], heading.style, room);
    const bool to_the_right = heading.style == Style::kNumber || heading.style == Style::kPid;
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
    heading.width = printable(heading.text).width;
    for (const Cells& cells : lines) heading.width = std::max(heading.width, printable(cells[i]).width);
  }
  const size_t limit = line_width(headings, layout);
  std::string out;
  if (layout.with_header && header != Cells(header.size())) append_line(out, headings, header, limit, true);
  for (const Cells& cells : lines) append_line(out, headings, cells, limit, false);
  return out;
}

std::string format_rows(const std::vector<Field>& fields, const std::vector<Row>& rows,
                        const TableLayout& layout) {
  std::vector<Heading> headings;
  headings.reserve(fields.size());
  bool needs_kernel = false;
  for (const Field& field : fields) {
    headings.push_back(field.heading);
    needs_kernel |= field.column->origin == ColumnOrigin::kKernel;
  }
  std::vector<Cells> lines;
  lines.reserve(rows.size());
  for (const Row& row : rows) {
    if (needs_kernel && row.server->are_processes_visible() && row.figures().state == '\0')
      continue;  // it has just exited
    Cells& cells = lines.emplace_back();
    cells.reserve(fields.size());
    for (const Field& field : fields) {
      cells.push_back(cell_text(*field.column, row));
      if (field.shows_tree) cells.back().insert(0, row.indent).append(row.remark);
    }
  }
  return format_table(std::move(headings), lines, layout);
}

}  // namespace fastpaths
