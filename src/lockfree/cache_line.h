// Defines the size of a line in the CPU's cache, and a way to fetch lines before they are read.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fastpaths {

constexpr size_t kCacheLine = 64;

constexpr size_t round_up_to_cache_line(size_t bytes) {
  return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
}

// A loop over all processes prefetches the memory of the process that is this many places further on.
constexpr uint32_t kPrefetchDistance = 8;

// Asks the CPU to fetch the first `bytes` of an object into its cache. That is only a hint. It never faults,
// and it does not affect what any process reads or writes.
template <class T>
void prefetch(const T& object, size_t bytes = sizeof(T)) {
  const auto* first_byte = reinterpret_cast<const char*>(&object);
  for (size_t offset = 0; offset < bytes; offset += kCacheLine) __builtin_prefetch(first_byte + offset);
  // The last bytes of an object that is not aligned can be on one more line.
  __builtin_prefetch(first_byte + bytes - 1);
  // Without a side effect, GCC would remove the calls of any function that only prefetches.
  asm volatile("");
}

}  // namespace fastpaths
