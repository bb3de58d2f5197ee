// See kernel_figures.h.
#include "cli/ps/kernel_figures.h"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace fastpaths {
namespace {

using Field = ProcessStat::Field;

double seconds_of(int64_t ticks) {
  static const auto ticks_per_second = static_cast<double>(sysconf(_SC_CLK_TCK));
  return static_cast<double>(ticks) / ticks_per_second;
}

time_t boot_time() {
  std::ifstream stat("/proc/stat");
  time_t time = 0;
  for (std::string word; stat >> word;)
    if (word == "btime") stat >> time;
  return time;
}

}  // namespace

size_t pid_width() {
  static const size_t width = [] {
    std::string largest = "32768";
    std::ifstream("/proc/sys/kernel/pid_max") >> largest;
    return largest.size();
  }();
  return width;
}

std::string user_name(uid_t uid) {
  static std::map<uid_t, std::string> names;
  const auto [name, is_new] = names.try_emplace(uid);
  if (is_new) {
    const passwd* user = getpwuid(uid);
    name->second = user != nullptr ? user->pw_name : std::to_string(uid);
  }
  return name->second;
}

double cpu_seconds(const Row& row) {
  return seconds_of(row.stat().fields[Field::kUserTicks] + row.stat().fields[Field::kSystemTicks]);
}

double elapsed_seconds(const Row& row) {
  // One reading for a whole listing, or sorting by it would depend on the order of the calls.
  static Timestamp listing;
  static timespec uptime;
  if (std::exchange(listing, row.now) != row.now) clock_gettime(CLOCK_BOOTTIME, &uptime);
  const double now = static_cast<double>(uptime.tv_sec) + static_cast<double>(uptime.tv_nsec) / 1e9;
  return std::max(0.0, now - seconds_of(row.stat().fields[Field::kStartTicks]));
}

double cpu_share(const Row& row) {
  const double elapsed = elapsed_seconds(row);
  return elapsed > 0 ? cpu_seconds(row) / elapsed : 0;
}

double memory_share(const Row& row) {
  static const auto total_kb = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 1024;
  return static_cast<double>(row.memory().resident_kb) / total_kb;
}

time_t start_time(const Row& row) {
  static const time_t boot = boot_time();
  return boot + static_cast<time_t>(seconds_of(row.stat().fields[Field::kStartTicks]));
}

std::string state_flags(const Row& row) {
  const auto& fields = row.stat().fields;
  std::string flags(1, row.stat().state);
  if (fields[Field::kNice] != 0) flags += fields[Field::kNice] < 0 ? '<' : 'N';
  if (row.memory().is_locked) flags += 'L';
  if (fields[Field::kSession] == row.pid) flags += 's';
  if (fields[Field::kThreads] > 1) flags += 'l';
  if (fields[Field::kGroup] == fields[Field::kForegroundGroup]) flags += '+';
  return flags;
}

// Only a postmaster that was started in the foreground has one. The numbers are from Linux's devices.txt.
std::string terminal_name(const Row& row) {
  const auto device = static_cast<dev_t>(row.stat().fields[Field::kTerminal]);
  const unsigned kind = major(device);
  const unsigned unit = minor(device);
  if (kind >= 136 && kind <= 143) return fmt::format("pts/{}", (kind - 136) * 256 + unit);
  if (kind == 4) return unit < 64 ? fmt::format("tty{}", unit) : fmt::format("ttyS{}", unit - 64);
  return "?";
}

}  // namespace fastpaths
