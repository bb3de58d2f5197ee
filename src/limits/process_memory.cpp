// Follows each process through the samples of its private memory.
#include "limits/process_memory.h"

namespace fastpaths {
namespace {

using MemorySample = Series<MemoryGroup>::Sample;

ProcessSize size_after(const TempVector<const MemorySample*>& samples, const Series<MemoryGroup>& memory) {
  const MemorySample& latest = *samples.back();
  ProcessSize size{};
  size.group = &memory.group_of(latest);
  size.private_bytes = latest.values[kPrivateBytes];
  size.seen_at = static_cast<Timestamp>(latest.values[kMemorySeenAt]);

  TempMap<uint64_t, uint64_t> growth_by_statement;
  for (auto sample = samples.rbegin(); sample != samples.rend(); ++sample) {
    if ((*sample)->values[kPrivateBytes] * 4 < size.private_bytes) break;
    const StatementRef statement = memory.group_of(**sample).statement;
    if (statement.query_id_or_hash == 0) continue;
    uint64_t& growth = growth_by_statement[statement.query_id_or_hash];
    growth += (*sample)->values[kGrownBytes];
    if (growth <= size.grown_bytes) continue;
    size.grew_in = statement;
    size.grown_bytes = growth;
  }
  // A statement that explains only a small part would be blamed wrongly.
  if (size.grown_bytes * 4 < size.private_bytes) {
    size.grew_in = {};
    size.grown_bytes = 0;
  }
  return size;
}

}  // namespace

TempVector<ProcessSize> find_process_sizes(const Series<MemoryGroup>& memory, Timestamp until) {
  // The role is part of the key, so that a reused pid never gets the statement of another role.
  TempMap<std::tuple<int32_t, uint32_t, uint32_t>, TempVector<const MemorySample*>> samples_by_process;
  for (const MemorySample& sample : memory.samples) {
    check_for_cancel();
    const MemoryGroup& group = memory.group_of(sample);
    if (group.pid != 0 && static_cast<Timestamp>(sample.values[kMemorySeenAt]) < until)
      samples_by_process[{group.pid, group.userid, group.datid}].push_back(&sample);
  }

  TempVector<ProcessSize> sizes;
  for (auto& [process, samples] : samples_by_process) {
    std::sort(samples.begin(), samples.end(), [](const MemorySample* a, const MemorySample* b) {
      return a->values[kMemorySeenAt] < b->values[kMemorySeenAt];
    });
    const auto marks_exit = [](const MemorySample* sample) { return sample->values[kPrivateBytes] == 0; };
    const bool has_exited = marks_exit(samples.back());
    while (!samples.empty() && marks_exit(samples.back())) samples.pop_back();
    if (samples.empty()) continue;
    ProcessSize size = size_after(samples, memory);
    size.has_exited = has_exited;
    sizes.push_back(size);
  }
  std::sort(sizes.begin(), sizes.end(), [](const ProcessSize& a, const ProcessSize& b) {
    return std::pair(a.private_bytes, a.group->pid) > std::pair(b.private_bytes, b.group->pid);
  });
  return sizes;
}

}  // namespace fastpaths
