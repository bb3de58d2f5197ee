// Derives times, CPU and memory shares, and state flags from the kernel's statistics about a process. Values
// that are the same for every process, such as the boot time, are read once and cached.
#include "cli/ps/kernel_stats.h"

#include <utility>

namespace fastpaths {
namespace {

std::optional<double> lifetime_rate(const ProcessRow& row, int64_t platform::ProcessIo::*bytes) {
  const std::optional<platform::ProcessIo> io = platform::process_io(row.pid);
  const double elapsed = elapsed_seconds(row);
  if (!io || elapsed <= 0) return std::nullopt;
  return static_cast<double>((*io).*bytes) / elapsed;
}

}  // namespace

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
  if (row.uses_interval_usage) return row.interval_cpu_share;
  const double elapsed = elapsed_seconds(row);
  return elapsed > 0 ? cpu_seconds(row) / elapsed : 0;
}

std::optional<double> read_rate(const ProcessRow& row) {
  return row.uses_interval_usage ? row.interval_read_rate
                                 : lifetime_rate(row, &platform::ProcessIo::read_bytes);
}

std::optional<double> write_rate(const ProcessRow& row) {
  return row.uses_interval_usage ? row.interval_write_rate
                                 : lifetime_rate(row, &platform::ProcessIo::written_bytes);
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

void UsageMeter::measure(std::vector<ProcessRow>& rows, bool includes_io) {
  const double now = platform::seconds_since_boot();
  const double previous_time = previous_time_.value_or(now);
  const double interval = now - previous_time;
  std::map<ProcessKey, Usage> current_usage;
  for (ProcessRow& row : rows) {
    row.uses_interval_usage = true;
    if (!row.server->are_processes_visible() || has_exited(row)) continue;
    const platform::ProcessStats& stats = row.kernel_stats();
    const ProcessKey key(row.pid, stats.start_id);
    const Usage usage{stats.cpu_seconds, includes_io ? platform::process_io(row.pid) : std::nullopt};
    current_usage[key] = usage;

    const auto previous = previous_usage_.find(key);
    const bool was_measured = previous != previous_usage_.end();
    const bool started_in_interval = stats.started_after_boot >= previous_time;
    if (interval <= 0 || (!was_measured && !started_in_interval)) continue;
    const Usage before = was_measured ? previous->second : Usage{/*cpu_seconds=*/0, platform::ProcessIo{}};
    row.interval_cpu_share = (usage.cpu_seconds - before.cpu_seconds) / interval;
    if (!usage.io || !before.io) continue;
    row.interval_read_rate = static_cast<double>(usage.io->read_bytes - before.io->read_bytes) / interval;
    row.interval_write_rate =
        static_cast<double>(usage.io->written_bytes - before.io->written_bytes) / interval;
  }
  previous_usage_ = std::move(current_usage);
  previous_time_ = now;
}

}  // namespace fastpaths
