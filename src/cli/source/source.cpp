// See source.h.
#include "cli/source/source.h"

#include <boost/algorithm/apply_permutation.hpp>
#include <numeric>

namespace fastpaths {

std::vector<Row> list_rows(const Sources& sources, Wanted wanted) {
  std::vector<Row> rows;
  for (const auto& source : sources) {
    std::vector<Row> more = source->processes(wanted);
    if (rows.empty())
      rows = std::move(more);
    else
      std::move(more.begin(), more.end(), std::back_inserter(rows));
  }
  // Rows are slow to move.
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return rows[a].pid < rows[b].pid; });
  boost::algorithm::apply_permutation(rows, order);
  return rows;
}

std::optional<MappedMemory> mapped_memory(const std::vector<Row>& rows) {
  MappedMemory sums{};
  bool is_known = false;
  for (const Row& row : rows) {
    if (!row.server->are_processes_visible()) return std::nullopt;
    if (row.is_postmaster()) continue;
    is_known |= row.memory().shared_bytes.has_value();
    sums.mapped_bytes += row.memory().shared_bytes.value_or(0);
    sums.page_table_bytes += row.memory().page_table_bytes.value_or(0);
  }
  return is_known ? std::optional(sums) : std::nullopt;
}

std::vector<TimedTitle> titles_of(const Sources& sources, const std::vector<Row>& rows) {
  std::vector<TimedTitle> titles;
  for (const Row& row : rows)
    for (const auto& source : sources)
      if (&source->server() == row.server)
        for (const TimedTitle& title : source->titles_of(row)) titles.push_back(title);
  return titles;
}

}  // namespace fastpaths
