// See cpu_meter.h.
#include "cli/ps/cpu_meter.h"

#include <utility>

namespace fastpaths {

void CpuMeter::measure(std::vector<Row>& rows) {
  const double now = platform::seconds_since_boot();
  const std::optional<double> then = std::exchange(measured_at_, now);
  const auto before = std::exchange(cpu_seconds_, {});
  for (Row& row : rows) {
    row.is_metered = true;
    if (!row.server->are_processes_visible() || row.figures().state == '\0') continue;
    const platform::ProcessStats& figures = row.figures();
    const std::pair key(row.pid, figures.start_id);
    cpu_seconds_[key] = figures.cpu_seconds;
    const auto known = before.find(key);
    if (!then || now <= *then) continue;
    if (known != before.end())
      row.metered_cpu = (figures.cpu_seconds - known->second) / (now - *then);
    else if (figures.started >= *then)
      row.metered_cpu = figures.cpu_seconds / (now - *then);
  }
}

}  // namespace fastpaths
