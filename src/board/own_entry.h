// This process's slot on the board, and the record there of who it is. Nobody else writes that record.
#pragma once

#include <cassert>

#include "board/board.h"

namespace fastpaths {

class OwnEntry {
 public:
  // `who` need only say who the process is.
  void take(const Board& board, uint32_t index, const BackendIdentity& who) {
    assert(entry_ == nullptr && index < board.sizes().backend_entries && who.pid > 0);
    board_ = &board;
    entry_ = &board.backend_entry(index);
    index_ = index;
    entry_->transaction_start.set(0);
    entry_->query_id.set(0);
    entry_->role.set(0);
    entry_->workers_overflows.set(0);
    describe([&](BackendIdentity& owner) {
      owner = who;
      owner.first_title = board.titles(index).head() + 1;
      for (size_t i = 0; i < kCounters; ++i) owner.counts_at_attach[i] = entry_->counters[i].get();
    });
  }

  // The record of the owner stays readable here.
  void leave() { entry_ = nullptr; }

  template <class Change>
  void describe(Change change) {
    change(owner_);
    entry().owner.store(owner_);
  }

  bool is_taken() const { return entry_ != nullptr; }
  const Board& board() const { return *board_; }
  uint32_t index() const { return index_; }
  const BackendIdentity& owner() const { return owner_; }

  BackendEntry& entry() const {
    assert(is_taken());
    return *entry_;
  }

 private:
  BackendEntry* entry_ = nullptr;
  const Board* board_ = nullptr;
  uint32_t index_ = 0;
  BackendIdentity owner_{};
};

}  // namespace fastpaths
