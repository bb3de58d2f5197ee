// For a loop over all processes, whose records lie pages apart and have left the cache since the last round.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace fastpaths {

// How many turns of the loop it takes for memory to arrive.
constexpr uint32_t kAhead = 4;

template <class T>
[[gnu::always_inline]] inline void prefetch(const T& object, size_t bytes = sizeof(T)) {
  const auto* first = reinterpret_cast<const char*>(&object);
  for (size_t offset = 0; offset < bytes; offset += 64) __builtin_prefetch(first + offset);
  __builtin_prefetch(first + bytes - 1);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // or GCC drops calls of a function that does no more
}

// Calls visit(i) for each index below `count`, and fetch(i) some turns before that.
template <class Fetch, class Visit>
[[gnu::always_inline]] inline void for_each_fetched(uint32_t count, Fetch fetch, Visit visit) {
  for (uint32_t i = 0; i < count; ++i) {
    if (i + kAhead < count) fetch(i + kAhead);
    visit(i);
  }
}

}  // namespace fastpaths
