// See row.h.
#include "cli/source/process_row.h"

namespace fastpaths {

using platform::ProcessMemory;
using platform::ProcessStats;

std::optional<int32_t> Row::parent() const {
  if (!is_postmaster()) return server->postmaster;
  return server->are_processes_visible() ? std::optional<int32_t>(figures().parent) : std::nullopt;
}

const std::optional<std::string>& Row::query() const {
  if (!query_)
    query_ = std::make_shared<std::optional<std::string>>(queries != nullptr ? queries->query_of(*this)
                                                                             : std::nullopt);
  return *query_;
}

const ProcessStats& Row::figures() const {
  if (!figures_)
    figures_ = std::make_shared<ProcessStats>(platform::process_stats(pid).value_or(ProcessStats{}));
  return *figures_;
}

const ProcessMemory& Row::memory() const {
  if (!memory_) memory_ = std::make_shared<ProcessMemory>(platform::process_memory(pid));
  return *memory_;
}

}  // namespace fastpaths
