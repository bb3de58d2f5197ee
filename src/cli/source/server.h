// Which server a source tells of.
#pragma once

#include <string>

#include "platform/platform.h"

namespace fastpaths {

// What the system shows of the server's processes. Short of all, it is not asked: their pids may be
// strangers'.
enum class Sight { kFull, kHidden, kOtherNamespace, kGone };

struct Server {
  std::string data_directory;
  std::string cluster_name;
  int32_t postmaster;
  platform::UserId owner;
  uint32_t port;
  uint32_t max_connections;
  uint32_t reserved_connections;
  uint32_t level;  // of its fast-path arrays
  Sight sight;
  uint64_t system_identifier;

  bool is_in_sight() const { return sight == Sight::kFull; }
};

// The paths of a server in a container may not exist for us.
inline bool is_same_directory(const std::string& a, const std::string& b) {
  if (a == b) return true;
  const auto first = platform::find_directory(a.c_str());
  const auto second = platform::find_directory(b.c_str());
  return first && second && first->is(*second);
}

}  // namespace fastpaths
