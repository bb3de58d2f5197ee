// Who keeps a cell of a full sum table.
#include <gtest/gtest.h>

#include "fixtures.h"

namespace fastpaths {
namespace {

std::vector<uint64_t> keys_of(TestTable& table, Epoch epoch = 1) {
  std::vector<uint64_t> keys;
  for (const Table::Entry& entry : table.entries(epoch)) keys.push_back(entry.key);
  return keys;
}

using Keys = std::vector<uint64_t>;

TEST(SumTable, AddsSumsAndKeepsMaxima) {
  TestTable table(4);
  table.add(1, 7, {2, 9}, EvictionPolicy::kNeverEvict);
  table.add(1, 7, {3, 4}, EvictionPolicy::kNeverEvict);
  EXPECT_EQ(table.entries(1).at(0).values, (Table::Values{5, 9}));
}

TEST(SumTable, ProvisionalEntriesYieldAndPermanentOnesDoNot) {
  TestTable table(2);
  table.add(1, 1, {5, 0}, EvictionPolicy::kEvictFirst);
  table.add(1, 2, {1, 0}, EvictionPolicy::kNeverEvict);
  EXPECT_TRUE(table.add(1, 3, {1, 0}, EvictionPolicy::kNeverEvict));
  EXPECT_FALSE(table.add(1, 4, {1, 0}, EvictionPolicy::kNeverEvict));
  EXPECT_EQ(keys_of(table), (Keys{2, 3}));
  EXPECT_EQ(table.at(1).remainder()[0], 5U);
}

TEST(SumTable, TheLeastRecentlyUsedYieldsButNotToAProvisionalEntry) {
  TestTable table(2);
  table.add(1, 1, {1, 200}, EvictionPolicy::kLeastRecentlyUsed);
  table.add(1, 2, {9, 100}, EvictionPolicy::kLeastRecentlyUsed);
  EXPECT_FALSE(table.add(1, 3, {1, 300}, EvictionPolicy::kEvictFirst));
  EXPECT_TRUE(table.add(1, 4, {1, 300}, EvictionPolicy::kLeastRecentlyUsed));
  EXPECT_EQ(keys_of(table), (Keys{1, 4}));
}

TEST(SumTable, AWriterThatLostItsCellDoesNotAddToTheNextOccupant) {
  TestTable table(1);
  const Table::CellRef stale = table.at(1).find_or_insert(1, EvictionPolicy::kEvictFirst);
  table.add(1, 2, {1, 0}, EvictionPolicy::kNeverEvict);
  table.at(1).add(stale, {10, 0});
  EXPECT_EQ(table.entries(1).at(0).values[0], 1U);
  EXPECT_EQ(table.at(1).remainder()[0], 10U);
}

TEST(SumTable, ANewEpochIsEmptyAndStaysClearOfLateWriters) {
  TestTable table(1);
  table.add(1, 1, {5, 0}, EvictionPolicy::kNeverEvict);
  EXPECT_EQ(keys_of(table, 2), Keys{});
  EXPECT_TRUE(table.add(2, 2, {1, 0}, EvictionPolicy::kEvictFirst));
  EXPECT_FALSE(table.add(1, 3, {1, 0}, EvictionPolicy::kNeverEvict));
  EXPECT_EQ(keys_of(table, 2), Keys{2});
  EXPECT_EQ(table.at(2).remainder()[0], 0U);
}

TEST(StripedTable, AKeyMovesToItsStripeOnceItIsHot) {
  using Striped = StripedTable<Table, 4>;
  alignas(kCacheLine) std::array<char, Striped::bytes_for(128)> memory{};
  const auto counted_in_main = [&](uint32_t writer) {
    uint64_t count = 0;
    for (uint64_t i = 0; i < 3 * Striped::kHot; ++i)
      Striped(memory.data(), 128, 1, writer).add(7, {1, 0}, EvictionPolicy::kNeverEvict, [&](uint32_t) {
        ++count;
      });
    return count;
  };
  EXPECT_EQ(counted_in_main(0), Striped::kHot);
  EXPECT_EQ(counted_in_main(1), Striped::kHot);
  EXPECT_EQ(counted_in_main(0), 0U);
  std::vector<Striped::Entry> entries;
  Striped(memory.data(), 128, 1, 0).read(entries);
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].values[0], 9 * Striped::kHot);
}

TEST(StripedTable, HotKeysLeaveRoomForNewOnes) {
  using Striped = StripedTable<Table, 4>;
  for (const uint32_t size : {16, 64, 128}) {
    alignas(kCacheLine) std::array<char, Striped::bytes_for(128)> memory{};
    for (uint64_t key = 1; key <= 1000; ++key)
      ASSERT_TRUE(Striped(memory.data(), size, 1, key)
                      .add(key, {Striped::kHot, key}, EvictionPolicy::kLeastRecentlyUsed))
          << "key " << key << " in " << size << " cells";
  }
}

}  // namespace
}  // namespace fastpaths
