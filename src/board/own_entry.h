// Gives a process access to its own backend entry, which is the part of the board (our shared memory segment)
// that belongs to its PGPROC. The process is the only writer of the BackendIdentity in that entry, so it
// keeps a private copy of the identity here.
#pragma once

#include <cassert>

#include "board/board.h"

namespace fastpaths {

class OwnEntry {
 public:
  // Takes over the entry of this process's PGPROC, and publishes `identity` in it. This function fills in the
  // identity's first_title_seq and counts_at_attach.
  void attach(const Board& board, uint32_t proc_number, const BackendIdentity& identity) {
    assert(!is_attached() && proc_number < board.sizes().backend_entries && identity.pid > 0);
    board_ = &board;
    entry_ = &board.backend_entry(proc_number);
    proc_number_ = proc_number;

    // The entry still has the process titles and the counts of earlier processes, so the identity says where
    // ours begin. The entry is read before it is written, because on Linux the page fault of a read also maps
    // the neighbouring pages.
    identity_ = identity;
    identity_.first_title_seq = board.titles(proc_number).head() + 1;
    for (size_t i = 0; i < kCounterCount; ++i) identity_.counts_at_attach[i] = entry_->counters[i].get();

    entry_->transaction_start.set(0);
    entry_->query_id.set(0);
    entry_->statement_role.set(0);
    entry_->workers_overflows.set(0);
    entry_->identity.store(identity_);
  }

  // Afterwards entry() must not be called, but identity() stays valid.
  void detach() { entry_ = nullptr; }

  // Calls change(BackendIdentity&), and publishes the result.
  template <class Change>
  void update_identity(Change change) {
    change(identity_);
    entry().identity.store(identity_);
  }

  bool is_attached() const { return entry_ != nullptr; }
  const Board& board() const { return *board_; }
  uint32_t proc_number() const { return proc_number_; }
  const BackendIdentity& identity() const { return identity_; }

  BackendEntry& entry() const {
    assert(is_attached());
    return *entry_;
  }

 private:
  BackendEntry* entry_ = nullptr;
  const Board* board_ = nullptr;
  uint32_t proc_number_ = 0;
  BackendIdentity identity_{};
};

}  // namespace fastpaths
