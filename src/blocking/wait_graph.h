// Knows which processes block which, directly and indirectly: if A blocks B and B blocks C, then A blocks two
// processes.
//
// Each waiter has two bitmaps of processes. The caller fills the first with the direct blockers. The second
// is the transitive closure, and has all blockers.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>

namespace fastpaths {

// A "process" is a number from 0 to process_count - 1. A "waiter" is an index into `waiting_processes`.
class WaitGraph {
 public:
  // The working memory holds two bitmaps for each waiter, and one more as scratch space.
  static size_t memory_words(size_t process_count, size_t waiter_count) {
    return (2 * waiter_count + 1) * bitmap_words(process_count);
  }

  // `memory` must be a zeroed array of memory_words() elements. The order of `waiting_processes` does not
  // affect the result, but counting is fastest if each process is listed after its blockers.
  WaitGraph(size_t process_count, const uint32_t* waiting_processes, size_t waiter_count, uint64_t* memory)
      : bitmap_words_(bitmap_words(process_count)),
        waiting_processes_(waiting_processes),
        waiter_count_(waiter_count),
        bitmaps_(memory) {}

  void add_direct_blocker(size_t waiter, uint32_t blocking_process) {
    assert(waiter < waiter_count_ && blocking_process / kBitsPerWord < bitmap_words_);
    insert(bitmap_at(waiter), blocking_process);
    insert(direct_bitmap_at(waiter), blocking_process);
  }

  size_t waiter_count() const { return waiter_count_; }
  uint32_t process_of(size_t waiter) const { return waiting_processes_[waiter]; }
  size_t process_limit() const { return bitmap_words_ * kBitsPerWord; }  // is above every process number

  bool is_directly_blocked_by(size_t waiter, uint32_t process) const {
    return contains(direct_bitmap_at(waiter), process);
  }

  // Calls visit(process) for each process that blocks any waiter.
  template <class Visit>
  void for_each_blocking_process(Visit visit) const {
    uint64_t* const all_blockers = bitmap_at(waiter_count_);  // the scratch bitmap
    std::fill_n(all_blockers, bitmap_words_, 0);
    for (size_t waiter = 0; waiter < waiter_count_; ++waiter)
      insert_all(all_blockers, direct_bitmap_at(waiter));
    for_each_member(all_blockers, visit);
  }

  // The next two functions include the indirect blockers, and may be called only after count().
  bool is_blocked_by(size_t waiter, uint32_t process) const { return contains(bitmap_at(waiter), process); }

  bool has_blockers(size_t waiter) const {
    const uint64_t* const blockers = bitmap_at(waiter);
    return std::any_of(blockers, blockers + bitmap_words_, [](uint64_t word) { return word != 0; });
  }

  // Sets blocked_counts[p] to the number of processes that process p blocks. The array must be zeroed, and
  // have an element for each process. A process in a deadlock is not counted as blocking itself.
  void count(uint32_t* blocked_counts) {
    for (size_t waiter = 0; waiter < waiter_count_; ++waiter) {
      add_indirect_blockers(waiter);
      for_each_member(bitmap_at(waiter), [&](size_t blocker) {
        if (blocker != waiting_processes_[waiter]) ++blocked_counts[blocker];
      });
    }
  }

 private:
  static constexpr size_t kBitsPerWord = 64;

  // Completes the waiter's bitmap. If a blocker is itself waiting, its own blockers are added, and so on
  // until nothing is left to merge. The bitmaps of all earlier waiters must be complete already.
  void add_indirect_blockers(size_t waiter) {
    uint64_t* const blockers = bitmap_at(waiter);
    uint64_t* const already_merged = bitmap_at(waiter_count_);  // the scratch bitmap
    std::fill_n(already_merged, bitmap_words_, 0);

    bool has_merged_any = true;
    while (has_merged_any) {
      has_merged_any = false;
      // Going backwards finds the waiter's direct predecessor in a lock queue first. The predecessor's bitmap
      // is complete and covers the rest of the queue, so one merge is enough.
      for (size_t remaining = waiter_count_; remaining > 0; --remaining) {
        const size_t other = remaining - 1;
        const uint32_t other_process = waiting_processes_[other];
        if (!contains(blockers, other_process) || contains(already_merged, other_process)) continue;
        insert_all(blockers, bitmap_at(other));
        insert(already_merged, other_process);
        // A complete bitmap already has the blockers of its members, so their bitmaps need no merge.
        const bool other_is_complete = other < waiter;
        if (other_is_complete) insert_all(already_merged, bitmap_at(other));
        has_merged_any = true;
      }
    }
  }

  // ---- Bitmaps of processes ----

  static size_t bitmap_words(size_t process_count) {
    return (process_count + kBitsPerWord - 1) / kBitsPerWord;
  }
  static uint64_t bit_of(uint32_t process) { return uint64_t{1} << (process % kBitsPerWord); }
  uint64_t* bitmap_at(size_t index) const { return bitmaps_ + index * bitmap_words_; }
  uint64_t* direct_bitmap_at(size_t waiter) const { return bitmap_at(waiter_count_ + 1 + waiter); }

  static bool contains(const uint64_t* bitmap, uint32_t process) {
    return (bitmap[process / kBitsPerWord] & bit_of(process)) != 0;
  }

  static void insert(uint64_t* bitmap, uint32_t process) {
    bitmap[process / kBitsPerWord] |= bit_of(process);
  }

  void insert_all(uint64_t* bitmap, const uint64_t* source) const {
    for (size_t i = 0; i < bitmap_words_; ++i) bitmap[i] |= source[i];
  }

  template <class Visit>
  void for_each_member(const uint64_t* bitmap, Visit visit) const {
    for (size_t i = 0; i < bitmap_words_; ++i) {
      uint64_t bits = bitmap[i];
      while (bits != 0) {
        const int lowest_bit = __builtin_ctzll(bits);
        visit(i * kBitsPerWord + lowest_bit);
        bits &= ~(uint64_t{1} << lowest_bit);
      }
    }
  }

  size_t bitmap_words_;
  const uint32_t* waiting_processes_;
  size_t waiter_count_;
  uint64_t* bitmaps_;
};

}  // namespace fastpaths
