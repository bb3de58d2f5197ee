// See read_ahead.h.
#include "cli/source/read_ahead.h"

#include <algorithm>

#include "platform/tool.h"

namespace fastpaths {

std::shared_ptr<ReadAhead> ReadAhead::start(std::vector<int32_t> pids, bool with_memory) {
  constexpr size_t kLeastForCore = 100;
  constexpr size_t kMostCores = 4;
  const size_t cores =
      std::min({pids.size() / kLeastForCore, size_t{std::thread::hardware_concurrency()}, kMostCores});
  return cores > 1 ? std::make_shared<ReadAhead>(std::move(pids), with_memory, cores - 1) : nullptr;
}

ReadAhead::ReadAhead(std::vector<int32_t> pids, bool with_memory, size_t readers)
    : pids_(std::move(pids)), with_memory_(with_memory), readings_(pids_.size()), is_read_(pids_.size()) {
  while (readers_.size() < readers)
    readers_.push_back(std::async([this] {
      while (read_next()) {
      }
    }));
  platform::change_core();
}

bool ReadAhead::read_next() {
  const size_t index = next_++;
  if (index >= pids_.size()) return false;
  Reading& reading = readings_[index];
  // Memory first: of a process that exits between the two, the figures then say that it is gone.
  if (with_memory_) reading.memory = platform::process_memory(pids_[index]);
  reading.figures = platform::process_stats(pids_[index]).value_or(platform::ProcessStats{});
  return is_read_[index] = true;
}

const ReadAhead::Reading* ReadAhead::of(int32_t pid) {
  const size_t index = std::lower_bound(pids_.begin(), pids_.end(), pid) - pids_.begin();
  if (index == pids_.size() || pids_[index] != pid) return nullptr;
  while (!is_read_[index] && read_next()) {
  }
  if (!is_read_[index]) {
    for (std::future<void>& reader : readers_) reader.get();
    readers_.clear();
  }
  return &readings_[index];
}

}  // namespace fastpaths
