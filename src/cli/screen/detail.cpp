// See detail.h.
#include "cli/screen/detail.h"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <sstream>

#include "cli/reports/title_history.h"
#include "cli/text/output.h"
#include "cli/text/words.h"

namespace fastpaths {
namespace {

constexpr size_t kLabelWidth = 17;

// The text keeps its own lines, and a long one goes on under its beginning.
void add_wrapped(std::vector<std::string>& lines, std::string_view label, const std::string& text,
                 size_t width) {
  const size_t room = std::max(width, kLabelWidth + 2) - kLabelWidth;
  std::istringstream stream(
      boost::replace_all_copy(boost::replace_all_copy(text, "\t", "    "), "\r\n", "\n"));
  for (std::string line; std::getline(stream, line);) {
    const std::string whole = printable(line).text;
    size_t done = 0;
    do {
      const std::string part = printable(std::string_view(whole).substr(done, room * 8), room).text;
      lines.push_back(fmt::format("{:<{}}{}", std::exchange(label, ""), kLabelWidth, part));
      done += part.size();
    } while (done < whole.size());
  }
}

}  // namespace

std::vector<std::string> describe_process(const Row& row, const std::vector<TimedTitle>& titles,
                                          size_t width) {
  std::vector<std::string> lines;
  for (const std::string& name :
       split_list("pid type db role app client activity age xact wait waits_for held_up_by candidates "
                  "blocks overflows pcpu mapped_bytes page_table_bytes queryid"))
    add_wrapped(lines, name, cell_text(find_column(name), row), width);
  const std::string query = row.query().value_or("");
  add_wrapped(lines, "query", query.empty() ? "-" : query, width);
  if (titles.empty()) return lines;
  lines.emplace_back();
  std::istringstream history(format_title_history(titles, {kUnlimited}));
  for (std::string line; std::getline(history, line);) lines.push_back(line);
  return lines;
}

}  // namespace fastpaths
