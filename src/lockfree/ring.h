// A ring buffer in shared memory that keeps the latest entries and overwrites the oldest. Reading does not
// consume an entry, so there can be any number of readers, and a writer never waits for them.
//
// Each entry has a "sequence number", counted from 1, which is stored in the entry's member `seq`. A "cell"
// is an element of the ring's array, and holds one entry under its own seqlock (see seqlock.h). Entry n is
// stored in cell n % size. The "head" is the sequence number of the newest entry, or 0 if there is none.
//
// If the ring has a single writer, the writer stores the entry and then advances the head with release order.
// A reader that sees the new head therefore sees the entry too.
//
// If the ring has several writers, a writer first reserves a sequence number by incrementing the head, and
// then stores the entry. A reader can therefore see the head before the entry is there.
//
// A reader copies a cell, and compares the sequence number in the copy with the number that it wants. If they
// differ, the entry has been overwritten or has not been stored yet.
#pragma once

#include <algorithm>
#include <cstddef>

#include "lockfree/cache_line.h"
#include "lockfree/seqlock.h"

namespace fastpaths {

// This object only points to the head and the cells, which are in shared memory and start out zeroed.
template <class T>
class Ring {
 public:
  Ring(std::atomic<uint64_t>* head, Seqlock<T>* cells, uint32_t size)
      : head_(head), cells_(cells), size_(size) {}

  uint64_t head() const { return head_->load(std::memory_order_acquire); }

  // Copies the entry with this sequence number. Returns false if that entry is not in the ring.
  bool read(uint64_t seq, T& entry) const { return cells_[seq % size_].load(entry) && entry.seq == seq; }

  void prefetch_entry(uint64_t seq) const { prefetch(cells_[seq % size_]); }

  // Copies the newest entry. Returns false if the ring is empty or the entry cannot be read. If the writer
  // goes around the ring during this call, the result is the newer entry that it has stored in the same cell.
  bool read_newest(T& entry) const {
    const uint64_t seq = head();
    if (seq == 0) return false;
    return cells_[seq % size_].load(entry) && entry.seq >= seq;
  }

  // Calls visit(entry) for each entry whose sequence number is at least `first_seq`, oldest first. Entries
  // that are overwritten during the scan are skipped.
  template <class Visit>
  void for_each(uint64_t first_seq, Visit visit) const {
    const uint64_t last_seq = head();
    if (last_seq < first_seq) return;
    const uint64_t requested_count = last_seq - first_seq + 1;
    const uint64_t stored_count = std::min<uint64_t>(last_seq, size_);
    for (uint64_t remaining = std::min(requested_count, stored_count); remaining > 0; --remaining) {
      const uint64_t seq = last_seq - remaining + 1;
      T entry;
      if (read(seq, entry)) visit(entry);
    }
  }

  // For a ring with several writers and one reader that wants each entry once. Calls visit(entry) for the
  // entries after `last_seq`, and returns the value for the next call. It stops at one of the newest entries
  // if that has been reserved but not stored yet. An older entry that is missing is skipped, because its
  // writer may be stopped.
  template <class Visit>
  uint64_t consume_after(uint64_t last_seq, Visit visit) const {
    constexpr uint64_t kMaxEntriesBehindGap = 8;
    const uint64_t newest_seq = head();
    const uint64_t last_overwritten_seq = newest_seq - std::min<uint64_t>(newest_seq, size_);
    for (uint64_t seq = std::max(last_seq, last_overwritten_seq) + 1; seq <= newest_seq; ++seq) {
      T entry;
      if (read(seq, entry)) {
        visit(entry);
      } else if (newest_seq - seq < kMaxEntriesBehindGap) {
        return seq - 1;
      }
    }
    return newest_seq;
  }

  // Zeroes the entries up to this sequence number.
  void erase_up_to(uint64_t last_seq) const {
    for (uint32_t i = 0; i < size_; ++i) {
      T entry;
      static_assert(offsetof(T, seq) == 0);
      if (cells_[i].load(entry, sizeof entry.seq) && entry.seq != 0 && entry.seq <= last_seq)
        cells_[i].try_store({});
    }
  }

  // Appends to a ring that has several writers. An entry is lost only if a writer stalls while the others go
  // once around the ring, so that two writers compete for one cell.
  void push_concurrently(T entry) const {
    entry.seq = head_->fetch_add(1) + 1;
    cells_[entry.seq % size_].try_store(entry);
  }

  // Appends to a ring that has a single writer.
  class Writer {
   public:
    constexpr Writer() = default;
    explicit Writer(const Ring& ring)
        : head_(ring.head_),
          first_cell_(ring.cells_),
          last_cell_(ring.cells_ + ring.size_ - 1),
          newest_seq_(ring.head()),
          newest_cell_(ring.cells_ + newest_seq_ % ring.size_) {}

    void push(T entry) {
      ++newest_seq_;
      entry.seq = newest_seq_;
      newest_cell_ = newest_cell_ == last_cell_ ? first_cell_ : newest_cell_ + 1;
      newest_cell_->store(entry);
      head_->store(newest_seq_, std::memory_order_release);
    }

    // Overwrites one member of the newest entry. `Offset` is that member's offsetof().
    template <size_t Offset, class Member>
    void amend_newest(const Member& value) {
      newest_cell_->template store_member<Offset>(value);
    }

   private:
    std::atomic<uint64_t>* head_ = nullptr;
    Seqlock<T>* first_cell_ = nullptr;
    Seqlock<T>* last_cell_ = nullptr;
    uint64_t newest_seq_ = 0;  // a private copy of the head
    Seqlock<T>* newest_cell_ = nullptr;
  };

 private:
  std::atomic<uint64_t>* head_;
  Seqlock<T>* cells_;
  uint32_t size_;
};

// The shared memory of a ring whose size is known at compile time.
template <class T, uint32_t Size>
struct FixedRing {
  Ring<T> ring() { return {&head, cells.data(), Size}; }

  std::atomic<uint64_t> head;
  std::array<Seqlock<T>, Size> cells;
};

}  // namespace fastpaths
