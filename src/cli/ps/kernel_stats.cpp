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

double cpu_seconds(const Row& row) { return row.figures().cpu_seconds; }

double elapsed_seconds(const Row& row) {
  // One reading for a whole listing, or sorting by it would depend on the order of the calls.
  static Timestamp listing;
  static double uptime;
  if (std::exchange(listing, row.now) != row.now) uptime = platform::seconds_since_boot();
  return std::max(0.0, uptime - row.figures().started);
}

std::optional<double> cpu_share(const Row& row) {
  if (row.is_metered) return row.metered_cpu;
  const double elapsed = elapsed_seconds(row);
  return elapsed > 0 ? cpu_seconds(row) / elapsed : 0;
}

double memory_share(const Row& row) {
  static const auto total = static_cast<double>(platform::memory_bytes());
  return static_cast<double>(row.memory().resident_bytes.value_or(0)) / total;
}

time_t start_time(const Row& row) {
  static const time_t boot = platform::boot_time();
  return boot + static_cast<time_t>(row.figures().started);
}

std::string state_flags(const Row& row) {
  const platform::ProcessStats& figures = row.figures();
  std::string flags(1, figures.state);
  if (figures.nice != 0) flags += figures.nice < 0 ? '<' : 'N';
  if (row.memory().locked_bytes.value_or(0) != 0) flags += 'L';
  if (figures.session == row.pid) flags += 's';
  if (figures.threads > 1) flags += 'l';
  if (figures.is_in_foreground) flags += '+';
  return flags;
}

// Only a postmaster that was started in the foreground has one.
std::string terminal_name(const Row& row) {
  const char* name = row.figures().terminal.data();
  return name[0] != '\0' ? name : "?";
}

}  // namespace fastpaths
