// Selects and sorts the rows of a listing, as ps does.
#include "cli/ps/listing.h"

#include <numeric>

#include "cli/text/output.h"

namespace fastpaths {
namespace {

bool is_picked(const ProcessRow& row, const Selection& selection) {
  if (!selection.commands.empty() && !row.server->are_processes_visible())
    throw Failure("-C needs the kernel's names of the processes of {}, which are out of sight",
                  row.server->data_directory);
  return selection.pids.count(row.pid) != 0 || selection.users.count(row.server->os_user) != 0 ||
         (!selection.parents.empty() && selection.parents.count(row.parent().value_or(0)) != 0) ||
         (!selection.commands.empty() && selection.commands.count(row.kernel_stats().program.data()) != 0);
}

// Negative, zero or positive.
int compare(const CellValue& a, const CellValue& b, bool descending) {
  if (a.index() != b.index()) return a.index() == 0 ? 1 : -1;
  const auto* text = std::get_if<std::string>(&a);
  const int order = text != nullptr ? strcoll(text->c_str(), std::get<std::string>(b).c_str())
                    : a < b         ? -1
                    : b < a         ? 1
                                    : 0;
  return descending ? -order : order;
}

void reorder(std::vector<ProcessRow>& rows, const std::vector<size_t>& order) {
  std::vector<ProcessRow> ordered;
  ordered.reserve(order.size());
  for (const size_t index : order) ordered.push_back(std::move(rows[index]));
  rows = std::move(ordered);
}

void select_rows(std::vector<ProcessRow>& rows, const Selection& selection) {
  if (selection.select_all || !selection.has_criteria()) return;
  const auto is_dropped = [&](const ProcessRow& row) { return !is_picked(row, selection); };
  rows.erase(std::remove_if(rows.begin(), rows.end(), is_dropped), rows.end());
}

// The sort is stable. Unknown values come last in either direction.
void sort_rows(std::vector<ProcessRow>& rows, const std::vector<SortKey>& keys) {
  if (keys.empty()) return;
  std::vector<std::vector<CellValue>> values(rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    for (const SortKey& key : keys) values[i].push_back(cell_value(*key.column, rows[i]));
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    for (size_t k = 0; k < keys.size(); ++k)
      if (const int result = compare(values[a][k], values[b][k], keys[k].descending)) return result < 0;
    return false;
  });
  reorder(rows, order);
}

// Puts children under their postmaster, behind `indent`. Sorts by `keys`, and then by start time.
void arrange_forest(std::vector<ProcessRow>& rows, std::vector<SortKey> keys, const std::string& indent) {
  if (keys.empty()) keys.push_back({&find_column("ppid"), false});
  keys.push_back({&find_column("start"), false});
  sort_rows(rows, keys);

  std::set<const ServerInfo*> rooted;
  for (const ProcessRow& row : rows)
    if (row.is_postmaster()) rooted.insert(row.server);
  // ps takes the roots last to first, and each one's children first to last.
  std::vector<size_t> order;
  for (size_t root = rows.size(); root-- > 0;) {
    if (!rows[root].is_postmaster() && rooted.count(rows[root].server) != 0) continue;
    order.push_back(root);
    for (size_t child = 0; rows[root].is_postmaster() && child < rows.size(); ++child) {
      if (rows[child].is_postmaster() || rows[child].server != rows[root].server) continue;
      rows[child].tree_prefix = indent;
      order.push_back(child);
    }
  }
  reorder(rows, order);
}

}  // namespace

std::vector<ProcessRow> ListingOptions::select_and_sort(std::vector<ProcessRow> rows) const {
  select_rows(rows, selection);
  if (forest_indent.empty())
    sort_rows(rows, sort_keys);
  else
    arrange_forest(rows, sort_keys, forest_indent);
  return rows;
}

}  // namespace fastpaths
