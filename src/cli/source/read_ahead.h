// Reads the kernel's figures of many processes on other cores, while the caller makes and formats their rows.
#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <vector>

#include "platform/platform.h"

namespace fastpaths {

class ReadAhead {
 public:
  struct Reading {
    platform::ProcessStats figures{};  // zeroed if the process has exited
    std::optional<platform::ProcessMemory> memory;
  };

  // Null if they are too few to be worth another core. The pids are sorted, and read in that order.
  static std::shared_ptr<ReadAhead> start(std::vector<int32_t> pids, bool with_memory);

  ReadAhead(std::vector<int32_t> pids, bool with_memory, size_t readers);

  // What nobody has asked for by then is left unread.
  ~ReadAhead() { next_ = pids_.size(); }

  // Null for a pid that it was not given. The caller helps rather than waits.
  const Reading* of(int32_t pid);

 private:
  bool read_next();

  const std::vector<int32_t> pids_;
  const bool with_memory_;
  std::vector<Reading> readings_;
  std::vector<std::atomic<bool>> is_read_;
  std::atomic<size_t> next_{0};
  std::vector<std::future<void>> readers_;  // last, since they use the others until they are destroyed
};

}  // namespace fastpaths
