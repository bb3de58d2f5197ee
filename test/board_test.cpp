// The board's checks, its size, and the statistics kept on it.
#include <gtest/gtest.h>

#include "board/statistics.h"
#include "fixtures.h"

namespace fastpaths {
namespace {

Board::Defect defect_of(TestBoard& test, size_t bytes = TestBoard::bytes()) {
  Board board;
  return Board::open(test.memory(), bytes, board);
}

TEST(Board, NamesEachDefect) {
  TestBoard test;
  EXPECT_EQ(defect_of(test), Board::Defect::kNone);
  for (const size_t bytes : {size_t{0}, size_t{30}, TestBoard::bytes() - 1})
    EXPECT_EQ(defect_of(test, bytes), Board::Defect::kTruncated);
  ++test.header().sizes.backend_entries;
  EXPECT_EQ(defect_of(test), Board::Defect::kCorrupt);
  ++test.header().layout_version;
  EXPECT_EQ(defect_of(test), Board::Defect::kOtherLayout);
  test.header().magic = {};
  EXPECT_EQ(defect_of(test), Board::Defect::kForeign);
}

TEST(Board, OpensWhenTrimmed) {
  TestBoard test;
  const size_t trimmed = Board::trimmed_bytes_for(TestBoard::kSizes);
  EXPECT_EQ(defect_of(test, trimmed), Board::Defect::kNone);
  EXPECT_EQ(defect_of(test, trimmed - 1), Board::Defect::kTruncated);
}

TEST(Statistics, SumsByDatabaseAreWholeOrUnknown) {
  TestBoard test;
  BackendEntry& backend_entry = test.board.backend_entry(1);
  BackendIdentity owner{};
  owner.datid = 5;
  backend_entry.owner.store(owner);
  backend_entry.counters[kFastpath].increment();
  std::vector<DatabaseTable::Entry> entries(kMaxDatabases + TestBoard::kSizes.slots + 1);
  const auto databases = [&] { return counts_by_database(test.board, entries.data()); };

  auto& version = reinterpret_cast<std::atomic<uint64_t>&>(backend_entry.owner);
  ++version;
  EXPECT_EQ(databases(), std::nullopt) << "while an owner rewrites its record";
  ++version;
  test.board.shared().database_changes.begin_change();
  EXPECT_EQ(databases(), std::nullopt) << "while one exits";
  test.board.shared().database_changes.end_change();
  ASSERT_EQ(databases(), 1U);
  EXPECT_EQ(entries[0].values[kFastpath], 1U);
}

TEST(Statistics, ResetsLeaveCountersAloneAndSurviveTheTagsWrappingRound) {
  TestBoard test;
  AtomicValue<uint64_t>& counter = test.board.backend_entry(2).counters[kOverflows];
  for (uint64_t round = 1; round < 3 * TaggedCounter::kTags; ++round) {
    counter.increment();
    ASSERT_EQ(total_counts(test.board)[kOverflows], 1U);
    reset_statistics(test.board, 1);
    ASSERT_EQ(total_counts(test.board)[kOverflows], 0U);
    ASSERT_EQ(counter.get(), round);
  }
}

TEST(Histogram, PercentilesLieInTheRightBucketAndBelowTheMaximum) {
  std::array<uint64_t, kBuckets> buckets{};
  for (uint64_t micros = 1; micros <= 10000; ++micros) ++buckets[bucket_of(micros)];
  EXPECT_NEAR(percentile(buckets.data(), 0.5, 10000), 5000, 1);
  EXPECT_NEAR(percentile(buckets.data(), 0.99, 10000), 9900, 1);

  buckets = {};
  ++buckets[bucket_of(1'000'000'000)];
  EXPECT_EQ(buckets.back(), 1U);
  EXPECT_LE(percentile(buckets.data(), 0.99, 1'000'000'000), 1e9);
}

}  // namespace
}  // namespace fastpaths
