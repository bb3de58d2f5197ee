// Provides the values of a ProcessRow that are derived from other values, or that are read only on demand.
#include "cli/source/process_row.h"

namespace fastpaths {

using platform::ProcessMemory;
using platform::ProcessStats;

bool is_same_directory(const std::string& a, const std::string& b) {
  if (a == b) return true;
  const std::optional<platform::FileInfo> a_info = platform::stat_file(a.c_str());
  const std::optional<platform::FileInfo> b_info = platform::stat_file(b.c_str());
  return a_info && b_info && a_info->is_same_file(*b_info);
}

std::optional<int32_t> ProcessRow::parent_pid() const {
  if (!is_postmaster()) return server->postmaster_pid;
  if (!server->are_processes_visible()) return std::nullopt;
  return static_cast<int32_t>(kernel_stats().parent);
}

std::optional<std::vector<int32_t>> ProcessRow::lock_blockers() const {
  if (is_blocked() && wait_kind != kLockWait) return std::vector<int32_t>{};
  return blockers;
}

const std::optional<std::string>& ProcessRow::query() const {
  if (!query_) {
    std::optional<std::string> text;
    if (query_reader != nullptr) text = query_reader->read_query(*this);
    query_ = std::make_shared<std::optional<std::string>>(std::move(text));
  }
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
  MappedMemory total{};
  bool is_known = false;
  for (const ProcessRow& row : rows) {
    if (!row.server->are_processes_visible()) return std::nullopt;
    if (row.is_postmaster()) continue;
    const ProcessMemory& memory = row.memory();
    if (memory.shared_bytes.has_value()) is_known = true;
    total.mapped_bytes += memory.shared_bytes.value_or(0);
    total.page_table_bytes += memory.page_table_bytes.value_or(0);
  }
  if (!is_known) return std::nullopt;
  return total;
}

}  // namespace fastpaths
