// Rings that overwrite their oldest entry and have many readers.
//
// Protocol: entries are numbered from 1, and entry n lives in cell n % size under that cell's Seqlock. The
// entry carries its own number (T::seq), so a reader can tell when the cell has moved on to a later one.
#pragma once

#include <algorithm>

#include "lockfree/seqlock.h"

namespace fastpaths {

// A view of a ring in shared memory.
template <class T>
class Ring {
 public:
  Ring(std::atomic<uint64_t>* head, Seqlock<T>* cells, uint32_t size)
      : head_(head), cells_(cells), size_(size) {}

  uint64_t head() const { return head_->load(std::memory_order_acquire); }

  bool read(uint64_t seq, T& entry) const { return cells_[seq % size_].load(entry) && entry.seq == seq; }

  // The newest entry. A fast writer may have put a still newer one in its cell, which is as good.
  bool read_newest(T& entry) const {
    const uint64_t seq = head();
    return seq != 0 && cells_[seq % size_].load(entry) && entry.seq >= seq;
  }

  // Visits the entries from number `first` on, oldest first. Those overwritten meanwhile are left out.
  template <class Visit>
  void for_each(uint64_t first, Visit visit) const {
    const uint64_t last = head();
    const uint64_t count = last < first ? 0 : std::min<uint64_t>({last - first + 1, last, size_});
    for (uint64_t back = count; back > 0; --back) {
      T entry;
      if (read(last - back + 1, entry)) visit(entry);
    }
  }

  // For a ring with many writers. The entry is lost only if a writer a whole lap behind is stuck in its cell.
  void push_shared(T entry) const {
    entry.seq = head_->fetch_add(1) + 1;
    cells_[entry.seq % size_].try_store(entry);
  }

  // Appends to a ring that has exactly one writer.
  class Writer {
   public:
    constexpr Writer() = default;
    explicit Writer(const Ring& ring)
        : head_(ring.head_), cells_(ring.cells_), size_(ring.size_), seq_(ring.head()) {}

    void push(T entry) {
      ++seq_;
      entry.seq = seq_;
      newest_cell().store(entry);
      head_->store(seq_, std::memory_order_release);
    }

    // Overwrites one member of the newest entry.
    template <size_t Offset, class Member>
    void amend(const Member& value) {
      newest_cell().template store_part<Offset>(value);
    }

   private:
    Seqlock<T>& newest_cell() const { return cells_[seq_ % size_]; }

    std::atomic<uint64_t>* head_ = nullptr;
    Seqlock<T>* cells_ = nullptr;
    uint32_t size_ = 0;
    uint64_t seq_ = 0;
  };

 private:
  std::atomic<uint64_t>* head_;
  Seqlock<T>* cells_;
  uint32_t size_;
};

// The storage of a ring whose size is fixed at compile time.
template <class T, uint32_t Size>
struct FixedRing {
  Ring<T> ring() { return {&head, cells.data(), Size}; }

  std::atomic<uint64_t> head;
  std::array<Seqlock<T>, Size> cells;
};

}  // namespace fastpaths
