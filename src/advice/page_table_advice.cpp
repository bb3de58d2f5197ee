// Estimates what it costs to map the server's shared memory with normal pages, and recommends huge pages.
#include "advice/page_table_advice.h"

#include "platform/platform.h"

namespace fastpaths {

// The kernel reports only the total size of a process's page tables, so the part for the shared memory has to
// be estimated.
void PageTableCost::add_process(uint64_t mapped_bytes, uint64_t virtual_bytes, uint64_t total_table_bytes) {
  // An entry of 8 bytes maps a page of 4096 bytes.
  constexpr uint64_t kBytesMappedPerTableByte = 4096 / 8;
  // The program, its heap, its libraries and its stack each have partly used page tables at every level.
  constexpr uint64_t kPartlyUsedTableBytes = 64 << 10;

  // The larger of two estimates is used. The first is the total, minus the most that the process's other
  // memory can need.
  const uint64_t other_memory_bytes = virtual_bytes - std::min(virtual_bytes, shared_memory_bytes);
  const uint64_t other_table_bytes = other_memory_bytes / kBytesMappedPerTableByte + kPartlyUsedTableBytes;
  const uint64_t unaccounted_bytes = total_table_bytes - std::min(total_table_bytes, other_table_bytes);

  // The second estimate is one entry for each mapped page. Transparent huge pages need fewer entries, so the
  // result is limited to the reported total.
  const uint64_t estimate = std::max(unaccounted_bytes, mapped_bytes / kBytesMappedPerTableByte);
  const uint64_t bytes_if_fully_mapped = shared_memory_bytes / kBytesMappedPerTableByte;
  page_table_bytes += std::min({estimate, total_table_bytes, bytes_if_fully_mapped});
}

std::optional<Advice> advise_on_page_tables(const PageTableCost& cost) {
  constexpr uint64_t kMinPageTableBytes = 8 << 20;
  constexpr uint64_t kMinPercentOfSharedMemory = 2;
  const bool are_tables_large =
      cost.page_table_bytes >= kMinPageTableBytes &&
      cost.page_table_bytes * 100 >= cost.shared_memory_bytes * kMinPercentOfSharedMemory;

  constexpr uint64_t kMinTotalUnmapMs = 100;
  constexpr uint64_t kMinAverageUnmapMs = 2;
  constexpr int64_t kMinBytesAtExit = 64 << 20;  // if less was mapped, a slow exit has another cause
  const bool are_exits_slow = cost.unmap_ms >= kMinTotalUnmapMs &&
                              cost.unmap_ms >= cost.timed_exits * kMinAverageUnmapMs &&
                              cost.max_bytes_at_exit >= kMinBytesAtExit;

  if (cost.huge_pages_needed <= 0) return std::nullopt;
  if (!are_tables_large && !are_exits_slow) return std::nullopt;

  // size_text() would say "under 1 MB", which cannot follow "at least".
  const char* page_table_size = cost.page_table_bytes < (1 << 20)
                                    ? format("%llu kB", Count{cost.page_table_bytes / 1024})
                                    : size_text(cost.page_table_bytes);
  AdviceText text{};
  text.advice = format(
      "The server's %s of shared memory does not use huge pages. Live processes take at least %s of page "
      "tables to map it, and %s took %s to unmap it. Huge pages would reduce both costs. Reserve %lld of "
      "them for this server with vm.nr_hugepages, in addition to any that are in use,%s and restart. Reserve "
      "them while the server is stopped, because otherwise the machine needs room for its shared memory "
      "twice.",
      size_text(cost.shared_memory_bytes), page_table_size, count_with_noun(cost.timed_exits, "exit"),
      duration_text(cost.unmap_ms), static_cast<long long>(cost.huge_pages_needed),
      cost.are_huge_pages_off ? " set huge_pages = try," : "");
  if (cost.are_huge_pages_off) text.fix = "ALTER SYSTEM SET huge_pages = try;";
  Advice advice{are_exits_slow ? Severity::kWaiting : Severity::kHarmless, "huge_pages", "huge_pages", text};
  advice.calls = cost.timed_exits;
  advice.waited_ms = cost.unmap_ms;
  return advice;
}

std::optional<PageTableCost> read_page_table_cost(const Board& board, Timestamp since) {
  // The setting huge_pages_status exists only from PostgreSQL 17 on, so ask the kernel instead. The
  // postmaster has touched the shared memory while setting it up, so any huge pages show in its memory usage.
  const BoardHeader& header = board.header();
  if (platform::process_memory(header.postmaster_pid).has_huge_pages) return std::nullopt;

  PageTableCost cost{};
  cost.shared_memory_bytes = header.shared_memory_bytes;
  cost.huge_pages_needed = header.huge_pages_needed;
  cost.are_huge_pages_off = header.are_huge_pages_off != 0;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    check_for_cancel();
    const int32_t pid = board.backend_entry(proc_number).identity.get().pid;
    if (pid == 0) continue;
    const platform::ProcessMemory memory = platform::process_memory(pid);
    cost.add_process(memory.shared_bytes.value_or(0), memory.virtual_bytes,
                     memory.page_table_bytes.value_or(0));
  }

  constexpr uint64_t kFirstSequenceNumber = 1;
  uint64_t unmap_ns = 0;
  board.recent_exits().for_each(kFirstSequenceNumber, [&](const Exit& exit) {
    if (exit.exited_at < since || exit.unmap_ns == kUnknown) return;
    ++cost.timed_exits;
    unmap_ns += exit.unmap_ns;
    cost.max_bytes_at_exit = std::max<int64_t>(cost.max_bytes_at_exit, exit.mapped_bytes);
  });
  cost.unmap_ms = unmap_ns / 1'000'000;
  return cost;
}

}  // namespace fastpaths
