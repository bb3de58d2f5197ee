// Tests SumTable, our lock-free hash table of counters, with threads that constantly evict each other's keys.
// This test runs under ThreadSanitizer.
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "fixtures.h"

namespace fastpaths {
namespace {

// The test table has one sum and one maximum. Each call adds 1 to the sum, so the sums must add up to the
// number of calls. Each call passes its key as the maximum, so a value under the wrong key can be detected.
TEST(SumTable, ConcurrentEvictionNeitherLosesValuesNorMovesThemToAnotherKey) {
  constexpr Epoch kEpoch = 1;  // this would change only at a reset of the statistics
  constexpr size_t kSum = 0;
  constexpr size_t kMaximum = 1;
  constexpr uint32_t kCellCount = 16;
  constexpr uint64_t kKeyCount = 64;
  constexpr uint64_t kAddsPerWriter = 50000;

  TestTable table(kCellCount);
  std::atomic<uint64_t> refused_adds{0};
  const auto add_random_keys = [&](unsigned seed) {
    std::mt19937 random(seed);
    for (uint64_t i = 0; i < kAddsPerWriter; ++i) {
      const uint64_t key = 1 + random() % kKeyCount;
      const TestSumTable::Values values{/*sum=*/1, /*maximum=*/key};
      if (!table.add(kEpoch, key, values, EvictionPolicy::kEvictFirst)) ++refused_adds;
    }
  };
  std::vector<std::thread> writers;
  for (const unsigned seed : {1, 2, 3, 4}) writers.emplace_back(add_random_keys, seed);
  for (std::thread& writer : writers) writer.join();

  // The remainder has the sums of the evicted keys.
  uint64_t total = refused_adds + table.in_epoch(kEpoch).remainder()[kSum];
  for (const TestSumTable::Entry& entry : table.entries(kEpoch)) {
    total += entry.values[kSum];
    EXPECT_EQ(entry.values[kMaximum], entry.key);
  }
  EXPECT_EQ(total, writers.size() * kAddsPerWriter);
}

}  // namespace
}  // namespace fastpaths
