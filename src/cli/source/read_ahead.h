// Reads the kernel's figures of many rows on other cores, ahead of a caller that works through them.
#pragma once

#include <atomic>
#include <future>

#include "cli/source/row.h"

namespace fastpaths {

class ReadAhead {
 public:
  // The caller is done with the first row. The others get what that one has been asked for.
  explicit ReadAhead(const std::vector<Row>& rows);

  // Before the caller touches a row. It helps rather than waits.
  void reach(size_t index);

 private:
  bool read_next();

  const std::vector<Row>& rows_;
  bool wants_figures_;
  bool wants_memory_;
  std::atomic<size_t> next_{1};
  std::vector<std::atomic<bool>> is_read_;
  std::vector<std::future<void>> readers_;  // last, since they use the others until they are destroyed
};

}  // namespace fastpaths
