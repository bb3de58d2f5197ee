// Which server a source tells of.
#pragma once

#include <string>

#include "platform/platform.h"

namespace fastpaths {

// What the system shows of the server's processes. Short of all, it is not asked: their pids may be
// strangers'.
enum class ProcessVisibility { kFull, kHidden, kOtherNamespace, kGone };

struct Server {
  std::string data_directory;
  std::string cluster_name;
  int32_t postmaster;
  platform::UserId owner;
  uint32_t port;
  uint32_t max_connections;
  uint32_t reserved_connections;
  uint32_t level;  // of its fast-path arrays
  ProcessVisibility visibility;
  uint64_t system_identifier;

  bool are_processes_visible() const { return visibility == ProcessVisibility::kFull; }
};

// The paths of a server in a container may not exist for us.
inline bool is_same_directory(const std::string& a, const std::string& b) {
  if (a == b) return true;
  const auto first = platform::stat_file(a.c_str());
  const auto second = platform::stat_file(b.c_str());
  return first && second && first->is(*second);
}

}  // namespace fastpaths
