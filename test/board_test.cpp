// Tests how Board::open() validates a board (our shared memory segment), and the statistics that are computed
// from a board.
#include <gtest/gtest.h>

#include "board/statistics.h"
#include "fixtures.h"

namespace fastpaths {
namespace {

class BoardOpen : public testing::Test {
 protected:
  // Opens the test board as if its segment had this size.
  Board::Defect open(size_t bytes = TestBoard::bytes()) {
    Board board;
    return Board::open(test_board.memory(), bytes, board);
  }

  TestBoard test_board;
};

TEST_F(BoardOpen, AcceptsAFreshlyFormattedBoard) { EXPECT_EQ(open(), Board::Defect::kNone); }

TEST_F(BoardOpen, RejectsASegmentThatIsTooShort) {
  constexpr size_t kPartOfTheHeader = 30;
  EXPECT_EQ(open(0), Board::Defect::kTruncated);
  EXPECT_EQ(open(kPartOfTheHeader), Board::Defect::kTruncated);
  EXPECT_EQ(open(TestBoard::bytes() - 1), Board::Defect::kTruncated);
}

// After a crash, the postmaster frees memory by truncating the old board to this size.
TEST_F(BoardOpen, AcceptsABoardTruncatedAfterACrashButNotOneByteLess) {
  const size_t truncated_bytes = Board::bytes_through_history(TestBoard::kSizes);
  EXPECT_EQ(open(truncated_bytes), Board::Defect::kNone);
  EXPECT_EQ(open(truncated_bytes - 1), Board::Defect::kTruncated);
}

// Each step adds a more basic defect, and leaves the earlier defects in place.
TEST_F(BoardOpen, ReportsTheMostBasicDefectOfTheHeader) {
  ++test_board.header().sizes.backend_entries;
  EXPECT_EQ(open(), Board::Defect::kCorrupt);

  ++test_board.header().layout_version;
  EXPECT_EQ(open(), Board::Defect::kOtherLayout);

  test_board.header().magic = {};
  EXPECT_EQ(open(), Board::Defect::kForeign);  // not a board at all
}

// One live backend has taken one fast-path lock, and has counted it in its own entry on the board.
class CountsByDatabase : public testing::Test {
 protected:
  static constexpr uint32_t kDatabaseOid = 5;

  CountsByDatabase() : entries(kMaxDatabases + TestBoard::kSizes.backend_entries + 1) {
    BackendIdentity identity{};
    identity.datid = kDatabaseOid;
    backend_entry.identity.store(identity);
    backend_entry.counters[kFastPathGrants].increment();
  }

  // Fills `entries`, and returns the number of databases. Returns nothing if no consistent read was possible.
  std::optional<size_t> read_counts() { return counts_by_database(test_board.board, entries.data()); }

  TestBoard test_board;
  BackendEntry& backend_entry = test_board.board.backend_entry(1);
  std::vector<DatabaseTable::Entry> entries;  // has the size that counts_by_database() requires
};

TEST_F(CountsByDatabase, AreUnknownWhileABackendRewritesItsIdentity) {
  // The first word of a Seqlock is its version, which is odd during a write.
  auto& version = reinterpret_cast<std::atomic<uint64_t>&>(backend_entry.identity);
  ++version;
  EXPECT_EQ(read_counts(), std::nullopt);

  ++version;
  ASSERT_EQ(read_counts(), 1U);
  EXPECT_EQ(entries[0].values[kFastPathGrants], 1U);
}

// An exiting backend moves its counts to its database's totals between begin_change() and end_change().
TEST_F(CountsByDatabase, AreUnknownWhileABackendExits) {
  ChangeCount& changes = test_board.board.global_state().database_changes;
  changes.begin_change();
  EXPECT_EQ(read_counts(), std::nullopt);

  changes.end_change();
  ASSERT_EQ(read_counts(), 1U);
  EXPECT_EQ(entries[0].values[kFastPathGrants], 1U);
}

// A reset saves each counter's value as a baseline, which readers subtract. The baseline is tagged with the
// low bits of the number of resets, and the loop runs long enough for that tag to wrap around.
TEST(StatisticsReset, ZeroesTheTotalsWithoutWritingToTheCounters) {
  TestBoard test_board;
  const Board& board = test_board.board;
  AtomicValue<uint64_t>& counter = board.backend_entry(2).counters[kOverflows];
  for (uint64_t increments = 1; increments < 3 * TaggedCounter::kTagCount; ++increments) {
    counter.increment();
    ASSERT_EQ(total_counts_since_reset(board)[kOverflows], 1U);

    reset_statistics(board, /*now=*/1);
    ASSERT_EQ(total_counts_since_reset(board)[kOverflows], 0U);
    ASSERT_EQ(counter.get(), increments);
  }
}

// The histogram counts how long processes took to exit. Its last bucket has no upper bound.
TEST(Histogram, GivesAccuratePercentilesForEvenlySpreadValues) {
  constexpr uint64_t kMaxMicros = 10000;
  std::array<uint64_t, kExitBucketCount> bucket_counts{};
  for (uint64_t micros = 1; micros <= kMaxMicros; ++micros) ++bucket_counts[exit_bucket_of(micros)];

  EXPECT_NEAR(percentile(bucket_counts.data(), /*fraction=*/0.5, kMaxMicros), 5000, 1);
  EXPECT_NEAR(percentile(bucket_counts.data(), /*fraction=*/0.99, kMaxMicros), 9900, 1);
}

TEST(Histogram, LimitsAPercentileInTheUnboundedBucketToTheMaximum) {
  constexpr uint64_t kHugeMicros = 1'000'000'000;
  std::array<uint64_t, kExitBucketCount> bucket_counts{};
  ++bucket_counts[exit_bucket_of(kHugeMicros)];

  EXPECT_EQ(bucket_counts.back(), 1U);
  EXPECT_LE(percentile(bucket_counts.data(), /*fraction=*/0.99, kHugeMicros),
            static_cast<double>(kHugeMicros));
}

}  // namespace
}  // namespace fastpaths
