// Tests the parts of blocker finding that need no server: the counts of blocked processes, the descriptions
// of waits, and the cache of relation names on the board (our shared memory segment).
#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <set>

#include "blame/root_shares.h"
#include "blocking/wait_description.h"
#include "fixtures.h"

namespace fastpaths {
namespace {

// ---- Counting blocked processes ----

// For each process, the processes that it blocks directly.
using BlockingGraph = std::vector<std::vector<uint32_t>>;

// Counts by a depth-first search how many other processes `blocker` blocks, directly or indirectly.
size_t count_blocked_by_search(const BlockingGraph& graph, uint32_t blocker) {
  std::set<uint32_t> reached{blocker};
  std::vector<uint32_t> stack{blocker};
  while (!stack.empty()) {
    const uint32_t process = stack.back();
    stack.pop_back();
    for (const uint32_t blocked : graph[process]) {
      const bool is_new = reached.insert(blocked).second;
      if (is_new) stack.push_back(blocked);
    }
  }
  return reached.size() - 1;
}

// In each graph, a random subset of the processes waits, and each waiter has up to two random blockers. So
// the graphs include deadlocks.
TEST(WaitGraph, AgreesWithADepthFirstSearchOnRandomGraphs) {
  std::mt19937 random(1);
  for (int graph_number = 0; graph_number < 300; ++graph_number) {
    const uint32_t process_count = 2 + random() % 150;
    std::vector<uint32_t> waiters(process_count);
    std::iota(waiters.begin(), waiters.end(), 0);
    std::shuffle(waiters.begin(), waiters.end(), random);
    waiters.resize(random() % process_count);

    std::vector<uint64_t> memory(WaitGraph::memory_words(process_count, waiters.size()));
    WaitGraph counter(process_count, waiters.data(), waiters.size(), memory.data());
    BlockingGraph graph(process_count);
    for (size_t waiter_index = 0; waiter_index < waiters.size(); ++waiter_index) {
      const size_t blocker_count = random() % 3;
      for (size_t i = 0; i < blocker_count; ++i) {
        const auto blocker = static_cast<uint32_t>(random() % process_count);
        counter.add_direct_blocker(waiter_index, blocker);
        graph[blocker].push_back(waiters[waiter_index]);
      }
    }
    std::vector<uint32_t> blocked_counts(process_count);
    counter.count(blocked_counts.data());

    for (uint32_t process = 0; process < process_count; ++process)
      ASSERT_EQ(blocked_counts[process], count_blocked_by_search(graph, process)) << "graph " << graph_number;
  }
}

// Returns each pair of a waiting process and one of its roots. An edge leads from a waiter to a direct
// blocker.
using Edges = std::set<std::pair<uint32_t, uint32_t>>;
Edges roots_of_waiters(const std::vector<uint32_t>& waiters, const Edges& edges) {
  constexpr size_t kProcessCount = 10;
  std::vector<uint64_t> memory(WaitGraph::memory_words(kProcessCount, waiters.size()));
  WaitGraph graph(kProcessCount, waiters.data(), waiters.size(), memory.data());
  for (const auto& [waiter, blocker] : edges)
    graph.add_direct_blocker(std::find(waiters.begin(), waiters.end(), waiter) - waiters.begin(), blocker);
  std::vector<uint32_t> blocked_counts(kProcessCount);
  graph.count(blocked_counts.data());

  Edges roots;
  RootShares(graph).for_each(
      [&](const RootShare& share) { roots.emplace(waiters[share.waiter], share.root); });
  return roots;
}

TEST(RootShares, EveryWaiterOfAChainHasAllHoldersAtItsEndAsRoots) {
  EXPECT_EQ(roots_of_waiters({3, 4}, {{3, 1}, {3, 2}, {4, 3}}), (Edges{{3, 1}, {3, 2}, {4, 1}, {4, 2}}));
}

TEST(RootShares, TheMembersOfACycleAreTheRootsOfThoseBehindIt) {
  const Edges roots = roots_of_waiters({1, 2, 3}, {{1, 2}, {2, 1}, {3, 1}});
  EXPECT_EQ(roots, (Edges{{1, 1}, {1, 2}, {2, 1}, {2, 2}, {3, 1}, {3, 2}}));
}

// A holder is known to block the waiter, whereas a candidate is only suspected of it. The list has room for
// 256 pids.
TEST(BlockerReport, CountsAllBlockersButListsOnlyAsManyAsFit) {
  BlockerReport report{};
  for (int32_t pid = 1; pid <= 250; ++pid) report.add(pid, /*is_holder=*/true);
  for (int32_t pid = 251; pid <= 300; ++pid) report.add(pid, /*is_holder=*/false);
  EXPECT_EQ(report.holder_count, 250U);
  EXPECT_EQ(report.candidate_count, 50U);
  EXPECT_EQ(report.listed_count(), kMaxBlockers);
  EXPECT_EQ(report.pids.back(), 256);
}

// ---- Describing waits ----
//
// These are the waits that a TAP test cannot make a real server stay in.

// Returns a wait with the fields for every lock type filled in. The description picks those of `type`.
WaitTarget lock_wait_of_type(LockType type) {
  WaitTarget target{};
  target.kind = kLockWait;
  target.relation.relid = 9;
  target.relation.relfilenode = 8;
  target.block = 12;
  target.lock_type = type;
  target.mode.assign("ShareUpdateExclusiveLock");
  target.lock_tag_fields = {3, 15, 0, 0};  // read as the virtual transaction 3/15, or as the transaction 3
  return target;
}

std::string description_of(const WaitTarget& target, std::string_view relation_name = "orders") {
  return std::string(describe_wait_target(target, relation_name).view());
}

TEST(WaitDescription, DescribesTheRareLockTypes) {
  EXPECT_EQ(description_of(lock_wait_of_type(kExtendLock)), "the extension of orders");
  EXPECT_EQ(description_of(lock_wait_of_type(kVirtualTransactionLock)),
            "ShareUpdateExclusiveLock on virtual transaction 3/15");
  EXPECT_EQ(description_of(lock_wait_of_type(kSpeculativeTokenLock)), "an insertion by transaction 3");
  EXPECT_EQ(description_of(lock_wait_of_type(kFrozenIdLock)), "ShareUpdateExclusiveLock on frozenid");
}

TEST(WaitDescription, ShowsTheOidOfARelationWhoseNameIsNotKnown) {
  EXPECT_EQ(description_of(lock_wait_of_type(kPageLock), /*relation_name=*/""),
            "ShareUpdateExclusiveLock on relation 9, block 12");
}

TEST(WaitDescription, ShowsTheFilenodeOfAPinnedRelationWhoseOidIsNotKnown) {
  WaitTarget target{};
  target.kind = kPinWait;
  target.relation.relfilenode = 8;
  target.block = 12;
  EXPECT_EQ(description_of(target, /*relation_name=*/""), "a pin on filenode 8, block 12");
}

// ---- The cache of relation names ----

// The background worker that finds blockers is not connected to a database. So it stores a request for a
// relation's name, and starts a "naming worker" in the relation's database to answer the request.
//
// In each test, a wait for a table begins at second 99, and the table's name is requested at second 100.
class RelationNamesTest : public testing::Test {
 protected:
  static constexpr uint32_t kDatabase = 5;
  static constexpr uint32_t kOtherDatabase = 6;
  static constexpr Timestamp kWaitStart = 99 * kMicrosPerSecond;
  static constexpr Timestamp kRequestTime = 100 * kMicrosPerSecond;

  static Timestamp seconds_after_request(int seconds) { return kRequestTime + seconds * kMicrosPerSecond; }

  void SetUp() override {
    table.database = kDatabase;
    table.relid = 9;
    ASSERT_TRUE(names.needs_lookup(table, kWaitStart, kRequestTime));
    names.request(table, kRequestTime);
  }

  // The simulated worker finds each name at the very time of the request.
  void run_naming_worker(uint32_t database) {
    names.answer_requests(database, [](RelationName& entry) {
      entry.found_at = entry.requested_at;
      entry.name.assign("orders");
    });
  }

  const TestBoard test_board;
  RelationNames& names = test_board.board.global_state().relation_names;
  RelationRef table{};
};

TEST_F(RelationNamesTest, AWorkerInAnotherDatabaseDoesNotAnswerTheRequest) {
  run_naming_worker(kOtherDatabase);
  EXPECT_TRUE(names.find(table, kWaitStart).name.empty());
}

// While a request is recent and unanswered, no further naming worker is started in that database.
TEST_F(RelationNamesTest, AnUnansweredRequestStaysRecentForThreeSeconds) {
  run_naming_worker(kOtherDatabase);
  EXPECT_TRUE(names.has_recent_unanswered_request(kDatabase, seconds_after_request(2)));
  EXPECT_FALSE(names.has_recent_unanswered_request(kDatabase, seconds_after_request(3)));
}

TEST_F(RelationNamesTest, AnUnansweredRequestDoesNotAffectOtherDatabases) {
  run_naming_worker(kOtherDatabase);
  EXPECT_FALSE(names.has_recent_unanswered_request(kOtherDatabase, seconds_after_request(2)));
}

TEST_F(RelationNamesTest, AWorkerInTheSameDatabaseAnswersTheRequest) {
  run_naming_worker(kDatabase);
  EXPECT_FALSE(names.has_recent_unanswered_request(kDatabase, seconds_after_request(2)));
}

TEST_F(RelationNamesTest, ANameIsNotLookedUpAgainForTheSameWait) {
  run_naming_worker(kDatabase);
  EXPECT_FALSE(names.needs_lookup(table, kWaitStart, seconds_after_request(900)));
}

TEST_F(RelationNamesTest, ANameIsLookedUpAgainForALaterWaitAfterThreeSeconds) {
  run_naming_worker(kDatabase);
  const Timestamp later_wait_start = seconds_after_request(1);
  EXPECT_FALSE(names.needs_lookup(table, later_wait_start, seconds_after_request(2)));
  EXPECT_TRUE(names.needs_lookup(table, later_wait_start, seconds_after_request(3)));
}

TEST_F(RelationNamesTest, ANameIsUsedForWaitsThatBeginUpToTenSecondsAfterItsLookup) {
  run_naming_worker(kDatabase);
  EXPECT_EQ(names.find(table, seconds_after_request(10)).name.view(), "orders");
  EXPECT_TRUE(names.find(table, seconds_after_request(11)).name.empty());
}

}  // namespace
}  // namespace fastpaths
