// What the kernel says about processes. Nothing here allocates, and no descriptor outlives a call.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fastpaths {

// The beginning of /proc/PID/NAME, held in `buffer`. Empty if it cannot be read.
std::string_view read_proc(int32_t pid, const char* name, char* buffer, size_t size);

// The title as ps shows it, less trailing blanks. Empty if the process is gone.
std::string_view kernel_title(int32_t pid, char* buffer, size_t size);

// Stores up to `capacity` of a process's children, sorted, and returns how many it stored.
// Empty on a kernel built without CONFIG_PROC_CHILDREN.
size_t list_children(int32_t parent, int32_t* pids, size_t capacity);

// The number after "LABEL:" at the start of a line of /proc/PID/status or /proc/meminfo.
std::optional<int64_t> labelled_number(std::string_view text, std::string_view label);

// /proc/PID/stat.
struct ProcessStat {
  // Numbered as in proc(5).
  enum Field : size_t {
    kParent = 4,
    kGroup = 5,
    kSession = 6,
    kTerminal = 7,
    kForegroundGroup = 8,
    kUserTicks = 14,
    kSystemTicks = 15,
    kNice = 19,
    kThreads = 20,
    kStartTicks = 22,
    kVirtualBytes = 23,
    kFields,
  };

  std::array<char, 16> command;  // NUL-terminated
  char state;
  std::array<int64_t, kFields> fields;
};

std::optional<ProcessStat> read_stat(int32_t pid);

}  // namespace fastpaths
