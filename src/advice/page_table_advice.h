// Declares the advice about huge pages. Its input is the memory of the running processes, so it is the only
// advice that is not available from a stored history.
#pragma once

#include "advice/advice.h"
#include "board/board.h"

namespace fastpaths {

// What it costs to map the server's shared memory with normal pages rather than huge pages.
struct PageTableCost {
  uint64_t shared_memory_bytes;
  int64_t huge_pages_needed;  // shared_memory_size_in_huge_pages, which is -1 if it is not known
  bool are_huge_pages_off;    // the setting huge_pages is "off"

  uint64_t page_table_bytes;  // a lower bound for the live processes' page tables that map the shared memory

  uint64_t timed_exits;       // the exits at which the unmapping of the shared memory was timed
  uint64_t unmap_ms;          // their total time
  int64_t max_bytes_at_exit;  // the most shared memory that one of those processes had mapped

  // Adds one live process to page_table_bytes. The arguments are the shared memory that it has mapped, its
  // virtual size, and the size of all its page tables. shared_memory_bytes must have been set.
  void add_process(uint64_t mapped_bytes, uint64_t virtual_bytes, uint64_t total_table_bytes);
};

// Recommends huge pages if the page tables are large, or if unmapping makes exits slow.
std::optional<Advice> advise_on_page_tables(const PageTableCost& cost);

// Measures the live processes, and the exits from `since` on. Returns nothing if the server has huge pages.
std::optional<PageTableCost> read_page_table_cost(const Board& board, Timestamp since);

}  // namespace fastpaths
