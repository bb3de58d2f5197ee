// Tests SumTable and StripedTable with a single thread: how values are accumulated, which key is evicted from
// a full table, what a reset does, and when a key is counted in a stripe.
//
// A SumTable is a hash table of fixed size. When a key is evicted, its sums go to the table's "remainder".
#include <gtest/gtest.h>

#include "fixtures.h"

namespace fastpaths {
namespace {

// Each reset of the statistics starts a new epoch.
constexpr Epoch kEpoch = 1;
constexpr Epoch kNextEpoch = 2;

// The test table has one sum and one maximum. kLeastRecentlyUsed reads the maximum as the time of last use.
constexpr size_t kSum = 0;
constexpr size_t kMaximum = 1;

TestSumTable::Values count_of(uint64_t count) { return {count, 0}; }
TestSumTable::Values count_at_time(uint64_t count, uint64_t time) { return {count, time}; }

using Keys = std::vector<uint64_t>;
constexpr uint64_t kKeyA = 1;
constexpr uint64_t kKeyB = 2;
constexpr uint64_t kKeyC = 3;
constexpr uint64_t kKeyD = 4;

Keys sorted_keys(TestTable& table, Epoch epoch) {
  Keys keys;
  for (const TestSumTable::Entry& entry : table.entries(epoch)) keys.push_back(entry.key);
  return keys;
}

TEST(SumTable, AddsUpSumsAndKeepsTheGreatestMaximum) {
  constexpr uint64_t kKey = 7;
  TestTable table(/*cell_count=*/4);
  table.add(kEpoch, kKey, {/*sum=*/2, /*maximum=*/9}, EvictionPolicy::kNeverEvict);
  table.add(kEpoch, kKey, {/*sum=*/3, /*maximum=*/4}, EvictionPolicy::kNeverEvict);

  const TestSumTable::Values values = table.entries(kEpoch).at(0).values;
  EXPECT_EQ(values[kSum], 5U);
  EXPECT_EQ(values[kMaximum], 9U);
}

TEST(SumTable, FullTableEvictsAKeyMarkedEvictFirst) {
  TestTable table(/*cell_count=*/2);
  table.add(kEpoch, kKeyA, count_of(5), EvictionPolicy::kEvictFirst);
  table.add(kEpoch, kKeyB, count_of(1), EvictionPolicy::kNeverEvict);

  // C evicts A, whose count goes to the remainder.
  EXPECT_TRUE(table.add(kEpoch, kKeyC, count_of(1), EvictionPolicy::kNeverEvict));
  EXPECT_EQ(sorted_keys(table, kEpoch), (Keys{kKeyB, kKeyC}));
  EXPECT_EQ(table.in_epoch(kEpoch).remainder()[kSum], 5U);
}

TEST(SumTable, FullTableRefusesANewKeyIfNoKeyIsEvictable) {
  // C evicts A, which leaves only keys that must not be evicted.
  TestTable table(/*cell_count=*/2);
  table.add(kEpoch, kKeyA, count_of(1), EvictionPolicy::kEvictFirst);
  table.add(kEpoch, kKeyB, count_of(1), EvictionPolicy::kNeverEvict);
  table.add(kEpoch, kKeyC, count_of(1), EvictionPolicy::kNeverEvict);

  EXPECT_FALSE(table.add(kEpoch, kKeyD, count_of(1), EvictionPolicy::kNeverEvict));
  EXPECT_EQ(sorted_keys(table, kEpoch), (Keys{kKeyB, kKeyC}));
}

// kEvictFirst is the lowest priority, so a new key with that policy can replace only another such key.
TEST(SumTable, KeyMarkedEvictFirstCannotEvictAKeyMarkedLeastRecentlyUsed) {
  TestTable table(/*cell_count=*/1);
  table.add(kEpoch, kKeyA, count_at_time(1, 100), EvictionPolicy::kLeastRecentlyUsed);

  EXPECT_FALSE(table.add(kEpoch, kKeyB, count_at_time(1, 200), EvictionPolicy::kEvictFirst));
  EXPECT_EQ(sorted_keys(table, kEpoch), Keys{kKeyA});
}

TEST(SumTable, FullTableEvictsTheLeastRecentlyUsedKey) {
  // B has the higher count, but A was used more recently.
  TestTable table(/*cell_count=*/2);
  table.add(kEpoch, kKeyA, count_at_time(1, 200), EvictionPolicy::kLeastRecentlyUsed);
  table.add(kEpoch, kKeyB, count_at_time(9, 100), EvictionPolicy::kLeastRecentlyUsed);

  EXPECT_TRUE(table.add(kEpoch, kKeyC, count_at_time(1, 300), EvictionPolicy::kLeastRecentlyUsed));
  EXPECT_EQ(sorted_keys(table, kEpoch), (Keys{kKeyA, kKeyC}));
}

TEST(SumTable, WriterWhoseKeyWasEvictedAddsToTheRemainder) {
  // A writer finds the cell of A. Before the writer adds to the cell, B evicts A.
  TestTable table(/*cell_count=*/1);
  const TestSumTable::CellRef stale_cell =
      table.in_epoch(kEpoch).find_or_insert(kKeyA, EvictionPolicy::kEvictFirst);
  table.add(kEpoch, kKeyB, count_of(1), EvictionPolicy::kNeverEvict);
  table.in_epoch(kEpoch).add(stale_cell, count_of(10));

  EXPECT_EQ(table.entries(kEpoch).at(0).values[kSum], 1U);
  EXPECT_EQ(table.in_epoch(kEpoch).remainder()[kSum], 10U);
}

TEST(SumTable, NextEpochStartsEmpty) {
  TestTable table(/*cell_count=*/1);
  table.add(kEpoch, kKeyA, count_of(5), EvictionPolicy::kNeverEvict);
  EXPECT_EQ(sorted_keys(table, kNextEpoch), Keys{});

  // B takes the cell although A was never to be evicted, and A's count does not go to the remainder.
  EXPECT_TRUE(table.add(kNextEpoch, kKeyB, count_of(1), EvictionPolicy::kEvictFirst));
  EXPECT_EQ(table.in_epoch(kNextEpoch).remainder()[kSum], 0U);
}

TEST(SumTable, WriterThatHasNotNoticedAResetCannotEvictAKeyOfTheNextEpoch) {
  TestTable table(/*cell_count=*/1);
  table.add(kNextEpoch, kKeyB, count_of(1), EvictionPolicy::kEvictFirst);

  EXPECT_FALSE(table.add(kEpoch, kKeyC, count_of(1), EvictionPolicy::kNeverEvict));
  EXPECT_EQ(sorted_keys(table, kNextEpoch), Keys{kKeyB});
  EXPECT_EQ(table.in_epoch(kNextEpoch).remainder()[kSum], 0U);
}

// A StripedTable has a main SumTable and several small ones, the stripes. A writer counts a hot (frequently
// updated) key in its own stripe, so that writers do not compete for one cache line. The stripes are used
// only if the main table has at least twice as many cells as all stripes together.
constexpr uint32_t kStripeSize = 4;
constexpr uint32_t kMainSizeThatEnablesStripes = 2 * kStripeCount * kStripeSize;
using TestStripedTable = StripedTable<TestSumTable, kStripeSize>;
constexpr uint64_t kHotKeyThreshold = TestStripedTable::kHotKeyThreshold;

struct alignas(kCacheLine) StripedTableMemory {
  std::array<char, TestStripedTable::bytes_for(kMainSizeThatEnablesStripes)> bytes;
};

TEST(StripedTable, HotKeyIsCountedInTheWritersStripe) {
  constexpr uint64_t kKey = 7;
  constexpr uint64_t kAddsPerBatch = 3 * kHotKeyThreshold;
  StripedTableMemory memory{};
  const auto table_of_writer = [&](uint32_t writer_number) {
    return TestStripedTable(&memory, kMainSizeThatEnablesStripes, kEpoch, writer_number);
  };
  // Returns how many of the batch's adds were counted in the main table.
  const auto add_batch = [&](uint32_t writer_number) {
    uint64_t adds_in_main = 0;
    const auto on_counted_in_main = [&](uint32_t /*cell_index*/) { ++adds_in_main; };
    for (uint64_t i = 0; i < kAddsPerBatch; ++i)
      table_of_writer(writer_number).add(kKey, count_of(1), EvictionPolicy::kNeverEvict, on_counted_in_main);
    return adds_in_main;
  };

  // A writer moves to its stripe when its add takes the main table's count to a multiple of the threshold. In
  // its second batch, writer 0 already has the key in its stripe.
  EXPECT_EQ(add_batch(/*writer_number=*/0), kHotKeyThreshold);
  EXPECT_EQ(add_batch(/*writer_number=*/1), kHotKeyThreshold);
  EXPECT_EQ(add_batch(/*writer_number=*/0), 0U);

  // A reader gets one entry with the counts of all three batches.
  std::vector<TestStripedTable::Entry> entries;
  table_of_writer(0).read_merged(entries);
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].values[kSum], 3 * kAddsPerBatch);
}

// While a key is in a stripe, its cell in the main table cannot be evicted. Some cells must always remain
// evictable. Here there are far more keys than cells, and each key becomes hot with its first add. Every add
// must still find a cell.
TEST(StripedTable, HotKeysNeverFillTheWholeMainTable) {
  for (const uint32_t main_size : {16U, 64U, kMainSizeThatEnablesStripes}) {
    StripedTableMemory memory{};
    for (uint64_t key = 1; key <= 1000; ++key) {
      const TestStripedTable table(&memory, main_size, kEpoch, /*writer_number=*/key);
      const TestSumTable::Values values = count_at_time(kHotKeyThreshold, /*time=*/key);
      ASSERT_TRUE(table.add(key, values, EvictionPolicy::kLeastRecentlyUsed))
          << "key " << key << " in " << main_size << " cells";
    }
  }
}

}  // namespace
}  // namespace fastpaths
