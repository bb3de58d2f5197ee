// Zeroed memory laid out as the server would.
#pragma once

#include <cstdlib>
#include <memory>
#include <vector>

#include "board/board.h"

namespace fastpaths {

class TestBoard {
 public:
  static constexpr Sizes kSizes{4, 8, 64, 16, 100, kMinHistoryBlocks};

  explicit TestBoard(uint32_t level = 0, uint32_t history_blocks = kSizes.history_blocks)
      : memory_(nullptr, free) {
    Header header{};
    header.postmaster_pid = 1;
    header.sizes = kSizes;
    header.sizes.history_blocks = history_blocks;
    memory_.reset(aligned_alloc(kCacheLine, Board::bytes_for(header.sizes)));
    memset(memory(), 0, Board::bytes_for(header.sizes));
    header.level = level;
    header.cluster_name.assign("main");
    board = Board::format(memory(), header, 1);
    board.mark_as_ready();
  }

  static size_t bytes() { return Board::bytes_for(kSizes); }
  void* memory() { return memory_.get(); }
  Header& header() { return *static_cast<Header*>(memory()); }

  Board board;

 private:
  std::unique_ptr<void, decltype(&free)> memory_;
};

// One sum and one maximum for each key.
using Table = SumTable<uint64_t, 1, 1>;

struct TestTable {
  explicit TestTable(uint32_t size) : cells(size) {}

  Table at(Epoch epoch) { return {cells.data(), static_cast<uint32_t>(cells.size()), 8, &remainder, epoch}; }

  bool add(Epoch epoch, uint64_t key, Table::Values values, EvictionPolicy policy) {
    const Table::CellRef place = at(epoch).find_or_insert(key, policy);
    if (place) at(epoch).add(place, values);
    return static_cast<bool>(place);
  }

  std::vector<Table::Entry> entries(Epoch epoch) {
    std::vector<Table::Entry> all;
    at(epoch).for_each([&](const Table::Entry& entry, Table::CellRef) { all.push_back(entry); });
    all.resize(merge_entries<Table>(all.data(), all.size()));
    return all;
  }

  std::vector<Table::Cell> cells;
  Table::Remainder remainder{};
};

}  // namespace fastpaths
