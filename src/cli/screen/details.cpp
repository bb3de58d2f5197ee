// Lists all that is known about one process, with a label before each value.
#include "cli/screen/details.h"

#include <boost/algorithm/string/replace.hpp>

#include "cli/reports/report.h"
#include "cli/text/option_values.h"

namespace fastpaths {

void add_labeled_value(ScreenLines& lines, std::string_view label, std::string value, size_t width) {
  constexpr size_t kLabelWidth = 17;
  // Each line must have room for the widest character, or the loop below would never end.
  constexpr size_t kMaxCharacterWidth = 2;
  const size_t room = std::max(width, kLabelWidth + kMaxCharacterWidth) - kLabelWidth;
  // For each wrapped line, only this many bytes per terminal column are examined, so that a long statement
  // does not take quadratic time.
  constexpr size_t kMaxBytesPerColumn = 8;
  const size_t max_bytes_per_line = room * kMaxBytesPerColumn;

  boost::replace_all(value, "\t", "    ");
  boost::replace_all(value, "\r\n", "\n");
  for (const std::string& value_line : split_lines(value)) {
    const std::string printable = to_printable(value_line).text;
    std::string_view remaining = printable;
    do {
      const std::string part = to_printable(remaining.substr(0, max_bytes_per_line), room).text;
      lines.push_back({fmt::format("{:<{}}{}", label, kLabelWidth, part)});
      remaining.remove_prefix(part.size());
      label = "";  // only the first line has the label
    } while (!remaining.empty());
  }
}

ScreenLines format_process_details(const ProcessRow& row, const std::vector<TimedTitle>& titles,
                                   size_t width) {
  ScreenLines lines;
  const auto add_columns = [&](const char* names) {
    for (const std::string& name : split_list(names)) {
      const std::string text = cell_text(find_column(name), row);
      if (text != "-") add_labeled_value(lines, name, text, width);
    }
  };
  add_columns("pid type db role app client activity age xact wait waits_for held_up_by candidates blocks");

  // The statement does not come from cell_text(), which would remove its line breaks.
  const std::string query = row.query().value_or("");
  add_labeled_value(lines, "query", query.empty() ? "-" : query, width);
  const char* label = "earlier locking";
  for (const std::string& statement : row.earlier_statements) {
    add_labeled_value(lines, label, statement, width);
    label = "";
  }
  add_columns("queryid xmin_age subxacts overflows pcpu private temp mapped_bytes page_table_bytes");
  if (titles.empty()) return lines;

  lines.emplace_back();
  for (const std::string& line : split_lines(format_title_history(titles, TableLayout{kUnlimitedWidth})))
    lines.push_back({line});
  return lines;
}

}  // namespace fastpaths
