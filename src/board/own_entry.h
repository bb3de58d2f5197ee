// This process's slot on the board, and the record there of who it is. Nobody else writes that record.
#pragma once

#include <cassert>

#include "board/board.h"

namespace fastpaths {

class OwnSlot {
 public:
  // `who` need only say who the process is.
  void take(const Board& board, uint32_t index, const Owner& who) {
    assert(slot_ == nullptr && index < board.sizes().slots && who.pid > 0);
    board_ = &board;
    slot_ = &board.slot(index);
    index_ = index;
    slot_->transaction_start.set(0);
    slot_->query_id.set(0);
    slot_->role.set(0);
    slot_->workers_overflows.set(0);
    describe([&](Owner& owner) {
      owner = who;
      owner.first_title = board.titles(index).head() + 1;
      for (size_t i = 0; i < kCounters; ++i) owner.counts_at_attach[i] = slot_->counters[i].get();
    });
  }

  // The record of the owner stays readable here.
  void leave() { slot_ = nullptr; }

  template <class Change>
  void describe(Change change) {
    change(owner_);
    slot().owner.store(owner_);
  }

  bool is_taken() const { return slot_ != nullptr; }
  const Board& board() const { return *board_; }
  uint32_t index() const { return index_; }
  const Owner& owner() const { return owner_; }

  Slot& slot() const {
    assert(is_taken());
    return *slot_;
  }

 private:
  Slot* slot_ = nullptr;
  const Board* board_ = nullptr;
  uint32_t index_ = 0;
  Owner owner_{};
};

}  // namespace fastpaths
