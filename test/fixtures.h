// Gives the unit tests a small board (our shared memory segment) and a small SumTable, both in ordinary
// memory.
#pragma once

#include <cstdlib>
#include <memory>
#include <vector>

#include "board/board.h"

namespace fastpaths {

// A freshly formatted board, for a server whose cluster_name is "main".
class TestBoard {
 public:
  static constexpr BoardSizes kSizes{
      /*backend_entries=*/4, /*titles_per_backend=*/8,
      /*relations=*/64,      /*queries=*/16,
      /*query_bytes=*/100,   /*history_blocks=*/kMinHistoryBlocks};

  // Each backend of the server has 2^size_index groups of 16 fast-path slots.
  explicit TestBoard(uint32_t size_index = 0, uint32_t history_blocks = kSizes.history_blocks) {
    BoardHeader initial_header{};
    initial_header.postmaster_pid = 1;
    initial_header.sizes = kSizes;
    initial_header.sizes.history_blocks = history_blocks;
    initial_header.size_index = size_index;
    initial_header.cluster_name.assign("main");

    const size_t board_bytes = Board::bytes_for(initial_header.sizes);
    memory_.reset(aligned_alloc(kCacheLine, board_bytes));
    memset(memory(), 0, board_bytes);
    board = Board::format(memory(), initial_header, /*now=*/1);
    board.mark_as_ready();
  }

  // The size of a board with the default number of history blocks.
  static size_t bytes() { return Board::bytes_for(kSizes); }

  // These two functions let a test corrupt the board.
  void* memory() { return memory_.get(); }
  BoardHeader& header() { return *static_cast<BoardHeader*>(memory()); }

  Board board;

 private:
  std::unique_ptr<void, decltype(&free)> memory_{nullptr, free};
};

using TestSumTable = SumTable<uint64_t, /*SumCount=*/1, /*MaximumCount=*/1>;

// Owns the memory of a SumTable that has an integer key, one sum and one maximum.
struct TestTable {
  static constexpr uint32_t kMaxProbes = 8;

  explicit TestTable(uint32_t cell_count) : cells(cell_count) {}

  // Returns a view of the table. Each reset of the statistics starts a new epoch, in which the entries of
  // earlier epochs count as empty.
  TestSumTable in_epoch(Epoch epoch) {
    return {cells.data(), static_cast<uint32_t>(cells.size()), kMaxProbes, &remainder, epoch};
  }

  // Returns false, and adds nothing, if the table has no room for the key.
  bool add(Epoch epoch, uint64_t key, TestSumTable::Values values, EvictionPolicy policy) {
    const TestSumTable::CellRef cell = in_epoch(epoch).find_or_insert(key, policy);
    if (!cell) return false;
    in_epoch(epoch).add(cell, values);
    return true;
  }

  // Returns one entry for each key, sorted by the bytes of the key.
  std::vector<TestSumTable::Entry> entries(Epoch epoch) {
    std::vector<TestSumTable::Entry> result;
    in_epoch(epoch).for_each(
        [&](const TestSumTable::Entry& entry, TestSumTable::CellRef /*cell*/) { result.push_back(entry); });
    result.resize(merge_entries<TestSumTable>(result.data(), result.size()));
    return result;
  }

  std::vector<TestSumTable::Cell> cells;
  TestSumTable::Remainder remainder{};  // receives the values of evicted keys
};

}  // namespace fastpaths
