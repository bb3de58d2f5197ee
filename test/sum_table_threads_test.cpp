// The sum table under writers that evict one another.
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "fixtures.h"

namespace fastpaths {
namespace {

TEST(SumTable, EvictionLosesNothingAndMisplacesNothing) {
  constexpr uint64_t kAdds = 50000;
  TestTable table(16);
  std::atomic<uint64_t> refused{0};
  std::vector<std::thread> threads;
  for (const unsigned seed : {1, 2, 3, 4})
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (uint64_t i = 0; i < kAdds; ++i) {
        const uint64_t key = 1 + random() % 64;
        if (!table.add(1, key, {1, key}, EvictionPolicy::kEvictFirst)) ++refused;
      }
    });
  for (std::thread& thread : threads) thread.join();

  uint64_t total = refused + table.at(1).remainder()[0];
  for (const Table::Entry& entry : table.entries(1)) {
    total += entry.values[0];
    EXPECT_EQ(entry.values[1], entry.key);
  }
  EXPECT_EQ(total, threads.size() * kAdds);
}

}  // namespace
}  // namespace fastpaths
