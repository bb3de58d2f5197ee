// Selects and sorts the rows of a listing, as ps does.
#include "cli/ps/listing.h"

#include <numeric>

#include "cli/text/output.h"

namespace fastpaths {
namespace {

// The kernel is asked about the process only if a criterion needs it.
bool matches_any_criterion(const ProcessRow& row, const Selection& selection) {
  if (!selection.commands.empty() && !row.server->are_processes_visible())
    throw Failure("-C cannot be used, because the processes of {} are not visible to this program",
                  row.server->data_directory);
  if (selection.pids.count(row.pid) != 0) return true;
  if (selection.users.count(row.server->os_user) != 0) return true;
  if (!selection.parents.empty() && selection.parents.count(row.parent_pid().value_or(0)) != 0) return true;
  return !selection.commands.empty() && selection.commands.count(row.kernel_stats().program.data()) != 0;
}

void remove_unselected_rows(std::vector<ProcessRow>& rows, const Selection& selection) {
  if (selection.select_all || !selection.has_criteria()) return;
  const auto is_unselected = [&](const ProcessRow& row) { return !matches_any_criterion(row, selection); };
  rows.erase(std::remove_if(rows.begin(), rows.end(), is_unselected), rows.end());
}

// Compares two values of the same type, with a result like that of strcmp(). Strings are in the locale's
// order.
int compare_ascending(const CellValue& a, const CellValue& b) {
  if (const auto* text = std::get_if<std::string>(&a))
    return strcoll(text->c_str(), std::get<std::string>(b).c_str());
  if (a < b) return -1;
  return b < a ? 1 : 0;
}

// Compares two values of one column, whose types differ only if one of them is unknown. An unknown value
// comes last in either direction.
int compare_values(const CellValue& a, const CellValue& b, bool descending) {
  if (a.index() != b.index()) return std::holds_alternative<std::monostate>(a) ? 1 : -1;
  const int order = compare_ascending(a, b);
  return descending ? -order : order;
}

// Moves the row at position order[i] to position i.
void reorder_rows(std::vector<ProcessRow>& rows, const std::vector<size_t>& order) {
  std::vector<ProcessRow> reordered;
  reordered.reserve(order.size());
  for (const size_t index : order) reordered.push_back(std::move(rows[index]));
  rows = std::move(reordered);
}

// Rows with equal keys keep their order.
void sort_rows(std::vector<ProcessRow>& rows, const std::vector<SortKey>& keys) {
  if (keys.empty()) return;
  // Each value is computed once, instead of in every comparison.
  std::vector<std::vector<CellValue>> values(rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    for (const SortKey& key : keys) values[i].push_back(cell_value(*key.column, rows[i]));

  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    for (size_t i = 0; i < keys.size(); ++i) {
      const int result = compare_values(values[a][i], values[b][i], keys[i].descending);
      if (result != 0) return result < 0;
    }
    return false;
  });
  reorder_rows(rows, order);
}

// Indents each postmaster's children and moves them under it. A child whose postmaster is not among the rows
// becomes a root.
void arrange_forest(std::vector<ProcessRow>& rows, std::vector<SortKey> keys, const std::string& indent) {
  // As in ps, a forest is sorted by the parent's pid unless --sort is given, and then by the start time.
  if (keys.empty()) keys.push_back({&find_column("ppid"), /*descending=*/false});
  keys.push_back({&find_column("start"), /*descending=*/false});
  sort_rows(rows, keys);

  std::set<const ServerInfo*> servers_with_postmaster;
  for (const ProcessRow& row : rows)
    if (row.is_postmaster()) servers_with_postmaster.insert(row.server);

  // ps prints the roots in reverse sort order, but the children of each root in sort order.
  std::vector<size_t> order;
  for (size_t root = rows.size(); root-- > 0;) {
    const ServerInfo* server = rows[root].server;
    if (!rows[root].is_postmaster()) {
      if (servers_with_postmaster.count(server) == 0) order.push_back(root);
      continue;
    }
    order.push_back(root);
    for (size_t child = 0; child < rows.size(); ++child) {
      if (rows[child].is_postmaster() || rows[child].server != server) continue;
      rows[child].tree_prefix = indent;
      order.push_back(child);
    }
  }
  reorder_rows(rows, order);
}

}  // namespace

bool ListingOptions::needs_kernel_stats() const {
  for (const Field& field : fields)
    if (field.column->is_from_kernel()) return true;
  for (const SortKey& key : sort_keys)
    if (key.column->is_from_kernel()) return true;
  return !selection.commands.empty();
}

bool ListingOptions::needs_io() const {
  const auto is_about_io = [](const auto& field_or_key) {
    return field_or_key.column->names == "read_rate" || field_or_key.column->names == "write_rate";
  };
  return std::any_of(fields.begin(), fields.end(), is_about_io) ||
         std::any_of(sort_keys.begin(), sort_keys.end(), is_about_io);
}

std::vector<ProcessRow> ListingOptions::select_and_sort(std::vector<ProcessRow> rows) const {
  remove_unselected_rows(rows, selection);
  if (forest_indent.empty())
    sort_rows(rows, sort_keys);
  else
    arrange_forest(rows, sort_keys, forest_indent);
  return rows;
}

}  // namespace fastpaths
