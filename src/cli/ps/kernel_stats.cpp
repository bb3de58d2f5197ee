// See kernel_figures.h.
#include "cli/ps/kernel_stats.h"

#include <map>
#include <utility>

namespace fastpaths {

size_t pid_width() {
  static const size_t width = platform::pid_digits();
  return width;
}

std::string user_name(platform::UserId uid) {
  static std::map<platform::UserId, std::string> names;
  const auto [name, is_new] = names.try_emplace(uid);
  if (is_new) {
    const char* found = platform::user_name(uid);
    name->second = found != nullptr ? found : std::to_string(uid);
  }
  return name->second;
}

double cpu_seconds(const ProcessRow& row) { return row.kernel_stats().cpu_seconds; }

double elapsed_seconds(const ProcessRow& row) {
  // One reading for a whole listing, or sorting by it would depend on the order of the calls.
  static Timestamp listing;
  static double uptime;
  if (std::exchange(listing, row.as_of) != row.as_of) uptime = platform::seconds_since_boot();
  return std::max(0.0, uptime - row.kernel_stats().started);
}

std::optional<double> cpu_share(const ProcessRow& row) {
  if (row.uses_interval_cpu_share) return row.interval_cpu_share;
  const double elapsed = elapsed_seconds(row);
  return elapsed > 0 ? cpu_seconds(row) / elapsed : 0;
}

double memory_share(const ProcessRow& row) {
  static const auto total = static_cast<double>(platform::memory_bytes());
  return static_cast<double>(row.memory().resident_bytes.value_or(0)) / total;
}

time_t start_time(const ProcessRow& row) {
  static const time_t boot = platform::boot_time();
  return boot + static_cast<time_t>(row.kernel_stats().started);
}

std::string state_flags(const ProcessRow& row) {
  const platform::ProcessStats& figures = row.kernel_stats();
  std::string flags(1, figures.state);
  if (figures.nice != 0) flags += figures.nice < 0 ? '<' : 'N';
  if (row.memory().locked_bytes.value_or(0) != 0) flags += 'L';
  if (figures.session == row.pid) flags += 's';
  if (figures.threads > 1) flags += 'l';
  if (figures.is_in_foreground) flags += '+';
  return flags;
}

// Only a postmaster that was started in the foreground has one.
std::string terminal_name(const ProcessRow& row) {
  const char* name = row.kernel_stats().terminal.data();
  return name[0] != '\0' ? name : "?";
}

void CpuMeter::measure(std::vector<ProcessRow>& rows) {
  const double now = platform::seconds_since_boot();
  const std::optional<double> then = std::exchange(measured_at_, now);
  const auto before = std::exchange(cpu_seconds_, {});
  for (ProcessRow& row : rows) {
    row.uses_interval_cpu_share = true;
    if (!row.server->are_processes_visible() || row.kernel_stats().state == '\0') continue;
    const platform::ProcessStats& figures = row.kernel_stats();
    const std::pair key(row.pid, figures.start_id);
    cpu_seconds_[key] = figures.cpu_seconds;
    const auto known = before.find(key);
    if (!then || now <= *then) continue;
    if (known != before.end())
      row.interval_cpu_share = (figures.cpu_seconds - known->second) / (now - *then);
    else if (figures.started >= *then)
      row.interval_cpu_share = figures.cpu_seconds / (now - *then);
  }
}

}  // namespace fastpaths
