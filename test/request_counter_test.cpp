// The ledger and the overflow log, against a lock manager that knows what became of each request.
#include <gtest/gtest.h>

#include "random_session.h"

namespace fastpaths {
namespace {

using Fate = LockManager::Fate;

class Ledger : public testing::Test {
 protected:
  Ledger() {
    server = {};
    locks.tap = [this](TableEvent event, const LocalLock& lock) { watcher.tap(event, lock); };
  }

  // The next relations in turn.
  void lock(int count, int mode = kAccessShare) {
    while (count-- > 0) locks.acquire(next++, mode);
  }

  void end_statement() { backend.end_message(MessageEnd::kStatementDone); }

  void commit() {
    backend.on_transaction_end(false);
    locks.release_all();
    end_statement();
  }

  // Fast-path, overflows, strong conflicts.
  using Outcomes = std::array<uint64_t, 3>;
  Outcomes outcomes() {
    backend.locks().count_pending_request();
    const Counts counts = watcher.counts();
    return {counts[kFastpath], counts[kOverflows], counts[kStrongConflicts]};
  }

  using Causes = std::map<uint64_t, uint64_t>;
  Causes causes() const {
    Causes all;
    for (const auto& [key, count] : watcher.causes()) all[key.first] += count;
    return all;
  }

  LockManager locks{1};
  Watcher watcher{locks.slots(), true};
  Backend<Simulated>& backend = *watcher.backend;
  uint32_t next = kFirstOwnRelation;
};

TEST_F(Ledger, ARequestIsPendingUntilTheNextEvent) {
  lock(1);
  EXPECT_EQ(watcher.counts().requests(), 0U);
  lock(1);
  EXPECT_EQ(watcher.counts().requests(), 1U);
}

TEST_F(Ledger, CountsOnlyNewWeakLocksOnOwnRelations) {
  locks.acquire(next, kAccessShare);
  locks.acquire(next, kAccessShare);
  locks.acquire(next, kRowExclusive + 1);
  locks.acquire(kFirstOwnRelation - 1, kAccessShare);
  EXPECT_EQ(outcomes(), (Outcomes{1, 0, 0}));
}

TEST_F(Ledger, TwoModesShareASlotUntilAllAreTaken) {
  lock(15);
  locks.acquire(next - 1, kRowExclusive);
  lock(1);
  EXPECT_EQ(outcomes(), (Outcomes{17, 0, 0}));
  locks.acquire(next - 1, kRowExclusive);
  EXPECT_EQ(outcomes(), (Outcomes{17, 1, 0}));
}

TEST_F(Ledger, ASlotThatWasMovedOutIsFreeOnlyAfterARelease) {
  lock(16);
  locks.move_out(next - 1);
  lock(1);
  EXPECT_EQ(outcomes(), (Outcomes{16, 1, 0}));
  locks.release(next - 1, kAccessShare);
  locks.acquire(next++, kAccessShare, Fate::kGranted, true);
  EXPECT_EQ(outcomes(), (Outcomes{16, 1, 1}));
}

TEST_F(Ledger, TheEntryOfACancelledWaitIsARequestOnlyIfSomethingComesOfIt) {
  locks.acquire(next, kAccessShare, Fate::kCancelled, true);
  backend.on_subtransaction_abort(2);
  locks.look_up(next, kAccessShare);
  EXPECT_EQ(outcomes(), (Outcomes{0, 0, 1}));
  locks.acquire(next, kAccessShare, Fate::kCancelled, true);
  EXPECT_EQ(outcomes(), (Outcomes{0, 0, 2}));
  locks.acquire(next, kAccessShare, Fate::kRefused, true);
  EXPECT_EQ(outcomes(), (Outcomes{0, 0, 3}));
  EXPECT_EQ(backend.locks().statement_locks().added, 0);
}

TEST_F(Ledger, TwoPhaseCommitLeavesAStaleCountThatNoSizeWouldCure) {
  lock(16);
  backend.locks().count_pending_request();
  locks.move_all_out();
  commit();
  lock(1);
  commit();
  EXPECT_EQ(outcomes(), (Outcomes{16, 1, 0}));
  EXPECT_EQ(causes(), (Causes{{kStaleCount, 1}}));
  EXPECT_EQ(watcher.counts().overflowed_transactions(kFastPathSizes - 1), 1U);
}

TEST_F(Ledger, TellsALargeStatementFromALongTransaction) {
  lock(18, kRowExclusive);
  end_statement();
  lock(3);
  commit();
  EXPECT_EQ(causes(), (Causes{{kManyWrites, 5}})) << "what follows a large statement is laid to it";
  for (int i = 0; i < 5; ++i) lock(4), end_statement();
  commit();
  EXPECT_EQ(causes(), (Causes{{kManyWrites, 5}, {kEarlierStatements, 4}}));
  EXPECT_EQ(watcher.counts().overflowed_transactions(0), 2U);
  EXPECT_EQ(watcher.counts().overflowed_transactions(1), 0U);
}

TEST_F(Ledger, AStatementMayOverflowMoreOftenThanTheLogHasRoomFor) {
  const uint64_t overflows = 2 * backend.locks().overflows().room() + 1;
  lock(1);
  commit();
  lock(static_cast<int>(kSlotsPerGroup + overflows));
  EXPECT_EQ(outcomes(), (Outcomes{1 + kSlotsPerGroup, overflows, 0}));
  EXPECT_EQ(backend.locks().statement_locks().peak_added, kSlotsPerGroup + overflows);
  commit();
  uint64_t placed = watcher.test.board.shared().unattributed.get(watcher.test.board.epoch());
  for (const auto& [relid, count] : watcher.overflows()) placed += count;
  EXPECT_EQ(placed, overflows);
}

TEST_F(Ledger, APlanExplainsWhatOverflowedInMakingIt) {
  const int depth = backend.on_planner_start({1, true});
  lock(19);
  backend.on_planner_end(depth);
  const uint32_t scanned = next - 1;
  backend.locks().examine_plan({PlanAge::kMade, {}, {&scanned, &scanned + 1}, {}, 1, 0, {}, false});
  commit();
  EXPECT_EQ(causes(), (Causes{{kPlannerOnly, 3}}));
}

TEST_F(Ledger, TreesShareThePlansOverflowsBySize) {
  lock(26);
  backend.locks().count_pending_request();
  const std::array<PartitionTree, 2> trees{
      {{1, 6, false, false, 0, {}, {}}, {2, 14, true, false, 0, {}, {}}}};
  backend.locks().examine_plan({PlanAge::kRun, {trees.begin(), trees.end()}, {}, {}, 0, 0, {}, false});
  commit();
  EXPECT_EQ(watcher.causes(), (decltype(watcher.causes()){{{kPartitions, 1}, 3}, {{kInheritance, 2}, 7}}));
}

TEST_F(Ledger, TellsAFullTableFromARefusalAndARelease) {
  lock(17);
  locks.release(next - 1, kAccessShare);
  locks.release(next - 2, kAccessShare);
  lock(1);
  for (const int mode : {kAccessShare, kRowExclusive + 1}) locks.acquire(next++, mode, Fate::kRefused);
  EXPECT_EQ(watcher.exhaustions, 0);
  for (const int mode : {kAccessShare, kRowExclusive + 1}) locks.acquire(next++, mode, Fate::kNoRoom);
  EXPECT_EQ(watcher.exhaustions, 2);
  EXPECT_EQ(shared_requests(watcher.counts(), kRelationLock), 5U);
}

TEST_F(Ledger, AListenerHearsOfEveryRequest) {
  static std::vector<Counter> heard;
  commit();
  backend.locks().set_request_listener([](CountedRequest request) { heard.push_back(request.outcome); });
  lock(17);
  backend.locks().set_request_listener(nullptr);
  ASSERT_EQ(heard.size(), 17U);
  EXPECT_EQ(std::pair(heard.front(), heard.back()), std::pair(kFastpath, kOverflows));
}

TEST_F(Ledger, ATrialIsNotCountedEvenIfAnErrorCutsItShort) {
  lock(1);
  EXPECT_EQ(backend.locks().run_self_test([&] {
    return lock(2), backend.locks().count_pending_request(), backend.locks().statement_locks().requests;
  }),
            2U);
  EXPECT_EQ(backend.locks().statement_locks().requests, 1U);
  EXPECT_THROW(backend.locks().run_self_test([]() -> int { throw 1; }), int);
  backend.on_transaction_end(true);
  lock(1);
  EXPECT_EQ(outcomes(), (Outcomes{2, 0, 0}));
}

TEST(RandomLocks, AreCountedAsTheLockManagerDecided) {
  Counts all{};
  for (uint32_t seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE(seed);
    RandomSession session(seed);
    for (int i = 0; i < 300; ++i) {
      session.exchange();
      session.watcher.backend->locks().count_pending_request();
      const Counts counts = session.watcher.counts();
      for (const Counter outcome : {kFastpath, kOverflows, kStrongConflicts})
        ASSERT_EQ(counts[outcome], session.locks.truth[outcome]);
      ASSERT_EQ(counts.transactions(), session.transactions);
      ASSERT_EQ(counts.overflowed_transactions(session.watcher.test.board.size_index()),
                session.overflowed_transactions);
    }

    // Each overflow is in the table of relations and has been reported, or else is counted as lost.
    session.watcher.backend->detach();
    uint64_t in_table = 0;
    uint64_t reported = 0;
    for (const auto& [key, count] : session.watcher.overflows()) in_table += count;
    for (const auto& report : session.watcher.reports)
      for (const uint64_t count : report.overflows) reported += count;
    ASSERT_EQ(in_table, reported);
    uint64_t diagnosed = 0;
    for (const auto& [key, count] : session.watcher.causes()) diagnosed += count;
    ASSERT_EQ(diagnosed, session.locks.truth[kOverflows]);
    ASSERT_EQ(session.watcher.exhaustions, 0);
    ASSERT_EQ(in_table + session.watcher.test.board.shared().unattributed.get(1),
              session.locks.truth[kOverflows]);
    for (size_t i = 0; i < kCounters; ++i) all[i] += session.locks.truth[i];
  }
  for (const Counter outcome : {kFastpath, kOverflows, kStrongConflicts}) EXPECT_GT(all[outcome], 1000U);
}

}  // namespace
}  // namespace fastpaths
