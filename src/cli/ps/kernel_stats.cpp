// Derives times, CPU and memory shares, and state flags from the kernel's statistics about a process. Values
// that are the same for every process, such as the boot time, are read once and cached.
#include "cli/ps/kernel_stats.h"

#include <utility>

namespace fastpaths {

size_t pid_width() {
  static const size_t width = platform::max_pid_digits();
  return width;
}

std::string user_name(platform::UserId uid) {
  static std::map<platform::UserId, std::string> cached_names;
  const auto [entry, is_new] = cached_names.try_emplace(uid);
  if (is_new) {
    const char* name = platform::user_name(uid);
    entry->second = name != nullptr ? name : std::to_string(uid);
  }
  return entry->second;
}

// kernel_stats() returns zeroes for a process that no longer exists.
bool has_exited(const ProcessRow& row) {
  return row.server->are_processes_visible() && row.kernel_stats().state == '\0';
}

double cpu_seconds(const ProcessRow& row) { return row.kernel_stats().cpu_seconds; }

double elapsed_seconds(const ProcessRow& row) {
  // The clock is read once for all rows with the same `as_of`. Otherwise a row that is examined later would
  // seem older, which would disturb sorting by elapsed time.
  static Timestamp cached_as_of;
  static double cached_uptime;
  if (cached_as_of != row.as_of) {
    cached_as_of = row.as_of;
    cached_uptime = platform::seconds_since_boot();
  }
  return std::max(0.0, cached_uptime - row.kernel_stats().started_after_boot);
}

time_t start_time(const ProcessRow& row) {
  static const time_t boot_time = platform::boot_time();
  return boot_time + static_cast<time_t>(row.kernel_stats().started_after_boot);
}

std::optional<double> cpu_share(const ProcessRow& row) {
  if (row.uses_interval_cpu_share) return row.interval_cpu_share;
  const double elapsed = elapsed_seconds(row);
  return elapsed > 0 ? cpu_seconds(row) / elapsed : 0;
}

double memory_share(const ProcessRow& row) {
  static const auto total_bytes = static_cast<double>(platform::physical_memory_bytes());
  return static_cast<double>(row.memory().resident_bytes.value_or(0)) / total_bytes;
}

std::string state_flags(const ProcessRow& row) {
  const platform::ProcessStats& stats = row.kernel_stats();
  std::string flags(1, stats.state);
  if (stats.nice < 0) flags += '<';                              // high priority
  if (stats.nice > 0) flags += 'N';                              // low priority
  if (row.memory().locked_bytes.value_or(0) != 0) flags += 'L';  // has locked pages
  if (stats.session == row.pid) flags += 's';                    // a session leader
  if (stats.threads > 1) flags += 'l';                           // multithreaded
  if (stats.is_in_foreground) flags += '+';                      // in the foreground
  return flags;
}

std::string terminal_name(const ProcessRow& row) {
  const char* name = row.kernel_stats().terminal.data();
  return name[0] != '\0' ? name : "?";
}

void CpuMeter::measure(std::vector<ProcessRow>& rows) {
  const double now = platform::seconds_since_boot();
  const double interval = previous_time_ ? now - *previous_time_ : 0;
  std::map<ProcessKey, double> current_cpu_seconds;
  for (ProcessRow& row : rows) {
    row.uses_interval_cpu_share = true;
    if (!row.server->are_processes_visible() || has_exited(row)) continue;
    const platform::ProcessStats& stats = row.kernel_stats();
    const ProcessKey key(row.pid, stats.start_id);
    current_cpu_seconds[key] = stats.cpu_seconds;
    if (interval <= 0) continue;

    const auto previous = previous_cpu_seconds_.find(key);
    const bool started_in_interval = stats.started_after_boot >= *previous_time_;
    if (previous != previous_cpu_seconds_.end())
      row.interval_cpu_share = (stats.cpu_seconds - previous->second) / interval;
    else if (started_in_interval)
      row.interval_cpu_share = stats.cpu_seconds / interval;
  }
  previous_cpu_seconds_ = std::move(current_cpu_seconds);
  previous_time_ = now;
}

}  // namespace fastpaths
