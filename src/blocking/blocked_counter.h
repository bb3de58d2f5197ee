// Counts how many processes wait behind each one, directly or not.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>

namespace fastpaths {

// Processes are numbered from 0. Each waiter has a row of bits for those that it waits behind.
class BlockedCounter {
 public:
  static size_t words_for(size_t processes, size_t waiters) { return (waiters + 1) * row_words(processes); }

  // `memory` is zeroed, and has words_for(). It is quickest if each of the `waiters` comes after those that
  // it waits behind.
  BlockedCounter(size_t processes, const uint32_t* waiters, size_t count, uint64_t* memory)
      : words_(row_words(processes)), waiters_(waiters), count_(count), rows_(memory) {}

  // `waiter` is a position in that list.
  void add(size_t waiter, uint32_t blocker) {
    assert(waiter < count_ && blocker / 64 < words_);
    set(row(waiter), blocker);
  }

  // Adds to `followers`, which has one for each process. In a deadlock nobody follows itself.
  void count(uint32_t* blocked_count) {
    for (size_t waiter = 0; waiter < count_; ++waiter) {
      close(waiter);
      for (size_t word = 0; word < words_; ++word)
        for (uint64_t bits = row(waiter)[word]; bits != 0; bits &= bits - 1)
          if (const size_t process = word * 64 + __builtin_ctzll(bits); process != waiters_[waiter])
            ++blocked_count[process];
    }
  }

 private:
  static size_t row_words(size_t processes) { return (processes + 63) / 64; }
  static bool has(const uint64_t* bits, uint32_t process) {
    return (bits[process / 64] >> process % 64 & 1) != 0;
  }
  static void set(uint64_t* bits, uint32_t process) { bits[process / 64] |= uint64_t{1} << process % 64; }
  uint64_t* row(size_t waiter) const { return rows_ + waiter * words_; }

  void merge(uint64_t* into, const uint64_t* more) const {
    for (size_t word = 0; word < words_; ++word) into[word] |= more[word];
  }

  // Adds all that its blockers wait behind. Earlier rows have been closed, so in a queue the nearest has it
  // all.
  void close(size_t waiter) {
    uint64_t* const merged = row(count_);
    std::fill_n(merged, words_, 0);
    for (bool grew = true; grew;) {
      grew = false;
      for (size_t other = count_; other-- > 0;) {
        if (!has(row(waiter), waiters_[other]) || has(merged, waiters_[other])) continue;
        merge(row(waiter), row(other));
        set(merged, waiters_[other]);
        if (other < waiter) merge(merged, row(other));
        grew = true;
      }
    }
  }

  size_t words_;
  const uint32_t* waiters_;
  size_t count_;
  uint64_t* rows_;
};

}  // namespace fastpaths
