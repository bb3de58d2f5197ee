// Chooses between three layouts of the blocker tree: wide columns, narrow columns, and narrow columns with
// each statement on a line of its own.
#include "cli/reports/tree_table.h"

#include <cstring>
#include <map>
#include <set>

#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

constexpr size_t kWideScreenWidth = 180;
constexpr size_t kMinStatementRoom = 36;

// The narrow set of columns has no column for waits, so a waiter's activity is replaced by what it waits for.
void show_waits_as_activity(std::vector<ProcessRow>& rows) {
  for (ProcessRow& row : rows) {
    if (!row.is_blocked()) continue;
    const std::string target = row.waits_for.empty() ? cell_text(find_column("wait"), row) : row.waits_for;
    row.activity = "wants " + target;
  }
}

// Makes the first column show the tree, whatever column it is. It is then left-aligned, and as wide as
// needed.
std::vector<Field> with_tree_in_first_field(std::vector<Field> fields) {
  for (Field& field : fields) field.shows_tree = false;
  Field& first = fields.front();
  first.shows_tree = true;
  first.heading.style = ColumnStyle::kText;
  first.heading.width = kAutomaticWidth;
  return fields;
}

// Returns nothing if the other columns leave too little room for the statement.
std::optional<std::string> try_one_line_per_row(const std::vector<ProcessRow>& rows, const std::string& names,
                                                const TableLayout& layout) {
  if (layout.screen_width != kUnlimitedWidth) {
    const std::vector<Field> fields = with_tree_in_first_field(parse_fields(names));
    for (const std::string& line : split_lines(format_rows(fields, rows, TableLayout{kUnlimitedWidth}))) {
      if (to_printable(line).width + 1 + kMinStatementRoom > layout.screen_width) return std::nullopt;
    }
  }
  return format_rows(with_tree_in_first_field(parse_fields(names + ",query")), rows, layout);
}

// A suffix such as " and 79 more" makes the whole first column wide, so it moves into the last column.
void narrow_first_columns(ProcessRow& row) {
  constexpr size_t kMaxApplicationWidth = 12;
  if (row.application_name && to_printable(*row.application_name).width > kMaxApplicationWidth)
    row.application_name = to_printable(*row.application_name, kMaxApplicationWidth - 1).text + "+";
  if (row.tree_suffix.empty()) return;
  // The table's name matters more than the mode of the lock.
  const size_t target_offset = row.waits_for.find("Lock on ");
  if (target_offset != std::string::npos)
    row.activity = "wants " + row.waits_for.substr(target_offset + strlen("Lock on "));
  row.activity = fmt::format("({}) {}", row.tree_suffix.substr(1), row.activity);
  row.tree_suffix.clear();
}

std::string format_two_lines_per_row(std::vector<ProcessRow> rows, const char* names,
                                     const TableLayout& layout) {
  std::vector<Field> fields = with_tree_in_first_field(parse_fields(names));
  for (Field& field : fields) field.heading.width = kAutomaticWidth;
  const size_t width = layout.screen_width;
  std::vector<std::string> lines = split_lines(format_rows(fields, rows, TableLayout{kUnlimitedWidth}));
  const auto is_too_wide = [&](const std::string& line) { return to_printable(line).width > width; };
  if (std::any_of(lines.begin(), lines.end(), is_too_wide)) {
    for (ProcessRow& row : rows) narrow_first_columns(row);
    lines = split_lines(format_rows(fields, rows, TableLayout{kUnlimitedWidth}));
  }

  std::string table = layout.with_header ? to_printable(lines[0], width).text + "\n" : "";
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t indent = std::min(rows[i].tree_prefix.size() + 2, width / 4);
    table += to_printable(lines[i + 1], width).text + "\n";
    table += std::string(indent, ' ') +
             fit_statement(cell_text(find_column("query"), rows[i]), width - indent).text + "\n";
  }
  return table;
}

}  // namespace

TreeTable format_tree_table(std::vector<ProcessRow> rows, const ListingOptions& listing,
                            TreeFields defaults) {
  const TableLayout& layout = listing.layout;
  if (!listing.fields.empty())
    return {format_rows(with_tree_in_first_field(listing.fields), rows, layout), /*lines_per_row=*/1};

  std::optional<std::string> table;
  if (layout.screen_width >= kWideScreenWidth) table = try_one_line_per_row(rows, defaults.wide, layout);
  if (!table) {
    show_waits_as_activity(rows);
    table = try_one_line_per_row(rows, defaults.narrow, layout);
  }
  if (table) return {*table, /*lines_per_row=*/1};
  return {format_two_lines_per_row(std::move(rows), defaults.narrow, layout), /*lines_per_row=*/2};
}

std::string format_earlier_statements(const std::vector<ProcessRow>& rows, size_t screen_width) {
  constexpr size_t kMaxListedBlockers = 10;
  std::map<int32_t, bool> blocks_exclusive_request;  // has each blocker's pid
  for (const ProcessRow& waiter : rows) {
    if (!waiter.blockers) continue;
    const bool is_exclusive = starts_with(waiter.waits_for, "AccessExclusiveLock");
    for (const int32_t pid : *waiter.blockers) blocks_exclusive_request[pid] |= is_exclusive;
  }

  std::string text;
  std::set<int32_t> listed_pids;
  for (const ProcessRow& row : rows) {
    const auto blocker = blocks_exclusive_request.find(row.pid);
    if (blocker == blocks_exclusive_request.end() || listed_pids.size() == kMaxListedBlockers) continue;
    const std::vector<std::string> statements =
        row.query_reader != nullptr ? row.query_reader->read_earlier_statements(row, blocker->second)
                                    : row.earlier_statements;
    if (statements.empty() || !listed_pids.insert(row.pid).second) continue;
    const std::string heading = fmt::format("Earlier in its transaction, pid {} took locks with:", row.pid);
    text += "\n" + to_printable(heading, screen_width).text + "\n";
    for (const std::string& statement : statements)
      text += fit_statement("  " + to_single_line(statement), screen_width).text + "\n";
  }
  return text;
}

std::string format_blocker_tree(const std::vector<ProcessRow>& rows, const ListingOptions& listing,
                                TreeFields defaults) {
  const std::string table = format_tree_table(rows, listing, defaults).text;
  const bool is_for_a_person = listing.fields.empty() && listing.layout.with_header;
  return is_for_a_person ? table + format_earlier_statements(rows, listing.layout.screen_width) : table;
}

}  // namespace fastpaths
