// Works out from the activity history how large each process was at the end of a window, and in which
// statement it had grown.
#pragma once

#include "history/history_data.h"

namespace fastpaths {

struct ProcessSize {
  const MemoryGroup* group;  // of the process's latest sample
  uint64_t private_bytes;
  Timestamp seen_at;
  bool has_exited;

  // The statement with the most growth since the process last had under a quarter of its size.
  StatementRef grew_in;
  uint64_t grown_bytes;
};

// Uses only the samples before `until`. Returns the largest process first. A process that has exited is
// listed with its last size.
TempVector<ProcessSize> find_process_sizes(const Series<MemoryGroup>& memory, Timestamp until);

// Whether the process's latest sample is recent enough to stand for this time.
inline bool is_current_at(const ProcessSize& size, Timestamp time) {
  return !size.has_exited && time - size.seen_at <= kMemoryRecordInterval + 5 * kMicrosPerSecond;
}

}  // namespace fastpaths
