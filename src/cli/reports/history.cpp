// See history.h.
#include "cli/reports/history.h"

#include <fmt/core.h>

#include "cli/ps/kernel_figures.h"
#include "cli/text/clock.h"

namespace fastpaths {

std::vector<PastTitle> history_of(const Row& row) {
  std::vector<PastTitle> titles;
  if (row.slot == kNoSlot) return titles;
  const Board& board = row.server->board;
  const Owner owner = board.slot(row.slot).owner.get();
  if (owner.pid != row.pid) return titles;
  std::vector<Title> scratch(board.sizes().history_size);
  for_each_title(board, row.slot, owner, scratch.data(),
                 [&](uint64_t seq, const Title& title, int64_t duration) {
                   titles.push_back({row.pid, seq, title, duration});
                 });
  return titles;
}

std::vector<PastTitle> history_of(const std::vector<Row>& rows) {
  std::vector<PastTitle> titles;
  for (const Row& row : rows)
    for (const PastTitle& title : history_of(row)) titles.push_back(title);
  return titles;
}

std::string format_history(const std::vector<PastTitle>& titles, const TableLayout& layout) {
  std::vector<Cells> lines;
  lines.reserve(titles.size());
  for (const auto& [pid, seq, title, duration] : titles)
    lines.push_back({std::to_string(pid), std::to_string(seq), local_time(title.since),
                     duration == kUnknown ? "-" : fmt::format("{:.3f}", static_cast<double>(duration) / 1e3),
                     title.query_id == 0 ? "-" : std::to_string(static_cast<int64_t>(title.query_id)),
                     std::string(title.activity.view())});
  return format_table({{"PID", pid_width(), Style::kPid},
                       {"SEQ", 0, Style::kNumber},
                       {"SINCE", 0, Style::kText},
                       {"DURATION_MS", 0, Style::kNumber},
                       {"QUERYID", 0, Style::kNumber},
                       {"ACTIVITY", 0, Style::kText}},
                      lines, layout);
}

}  // namespace fastpaths
