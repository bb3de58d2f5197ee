// See row.h.
#include "cli/source/process_row.h"

namespace fastpaths {

using platform::ProcessMemory;
using platform::ProcessStats;

std::optional<int32_t> ProcessRow::parent() const {
  if (!is_postmaster()) return server->postmaster_pid;
  return server->are_processes_visible() ? std::optional<int32_t>(kernel_stats().parent) : std::nullopt;
}

const std::optional<std::string>& ProcessRow::query() const {
  if (!query_)
    query_ = std::make_shared<std::optional<std::string>>(
        query_reader != nullptr ? query_reader->read_query(*this) : std::nullopt);
  return *query_;
}

const ProcessStats& ProcessRow::kernel_stats() const {
  if (!kernel_stats_)
    kernel_stats_ = std::make_shared<ProcessStats>(platform::process_stats(pid).value_or(ProcessStats{}));
  return *kernel_stats_;
}

const ProcessMemory& ProcessRow::memory() const {
  if (!memory_) memory_ = std::make_shared<ProcessMemory>(platform::process_memory(pid));
  return *memory_;
}

std::optional<MappedMemory> total_mapped_memory(const std::vector<ProcessRow>& rows) {
  MappedMemory sums{};
  bool is_known = false;
  for (const ProcessRow& row : rows) {
    if (!row.server->are_processes_visible()) return std::nullopt;
    if (row.is_postmaster()) continue;
    is_known |= row.memory().shared_bytes.has_value();
    sums.mapped_bytes += row.memory().shared_bytes.value_or(0);
    sums.page_table_bytes += row.memory().page_table_bytes.value_or(0);
  }
  return is_known ? std::optional(sums) : std::nullopt;
}

}  // namespace fastpaths
