// Reads the kernel's figures of many rows on other cores, from the last backwards, while the caller works
// forwards. Neither waits for the other until they meet.
#pragma once

#include <atomic>
#include <future>

#include "cli/source/row.h"

namespace fastpaths {

class ReadAhead {
 public:
  // The caller is done with the first row. The others get what that one has been asked for.
  explicit ReadAhead(const std::vector<Row>& rows);

  // Before the caller touches its next row.
  void take_next();

 private:
  std::atomic<ptrdiff_t> untaken_;
  std::atomic<size_t> end_;
  std::vector<std::future<void>> readers_;  // last, since they use the others until they are destroyed
};

}  // namespace fastpaths
