// See history.h.
#include "cli/reports/title_history.h"

#include <fmt/core.h>

#include "cli/ps/kernel_stats.h"
#include "cli/text/clock.h"

namespace fastpaths {

std::string format_title_history(const std::vector<TimedTitle>& titles, const TableLayout& layout) {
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
