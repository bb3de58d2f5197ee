// Tests how a backend counts its lock requests, and which causes it finds for its overflows. An overflow is a
// weak relation lock request that found no free fast-path slot. The requests go to a simulated lock manager
// with 16 slots.
#include <gtest/gtest.h>

#include "random_session.h"

namespace fastpaths {
namespace {

constexpr int kShareUpdateExclusive = kRowExclusive + 1;  // the weakest mode that cannot use the fast path

// The number of requests with each outcome, without zeroes. A request gets a fast-path slot, overflows, or
// has a "strong conflict": a slot is free, but another backend's strong lock keeps the request from using it.
using Outcomes = std::map<Counter, uint64_t>;

// The number of overflows with each cause.
using Causes = std::map<OverflowCause, uint64_t>;

class LockCounting : public testing::Test {
 protected:
  LockCounting() { server = {}; }

  // Locks relations that the test has not locked before, and returns the OID of the last.
  uint32_t lock_new_relations(uint64_t count, int mode = kAccessShare) {
    for (uint64_t i = 0; i < count; ++i) lock_manager.acquire(new_relation(), mode);
    return next_relid_ - 1;
  }

  uint32_t new_relation() { return next_relid_++; }

  // Requests a weak lock while another backend has a strong lock on the relation. `result` is what then
  // happens in the shared lock table.
  void request_against_strong_lock(uint32_t relid, SharedTableResult result) {
    lock_manager.acquire(relid, kAccessShare, result, /*has_strong_locker=*/true);
  }

  void end_statement() { backend.end_message(MessageEnd::kStatementDone); }

  void commit() {
    backend.on_transaction_end(/*aborted=*/false);
    lock_manager.release_all();
    end_statement();
  }

  Outcomes outcomes() {
    backend.locks().count_pending_request();
    const Counts counts = test_backend.counts();
    Outcomes result;
    for (const Counter outcome : {kFastPathGrants, kOverflows, kStrongConflicts})
      if (counts[outcome] != 0) result[outcome] = counts[outcome];
    return result;
  }

  Causes causes() const {
    Causes result;
    for (const DiagnosisTable::Entry& entry : test_backend.diagnoses())
      result[static_cast<OverflowCause>(entry.key.diagnosis.cause)] += entry.values[kDiagnosedOverflows];
    return result;
  }

  // The number of transactions that would have overflowed with this max_locks_per_transaction.
  uint64_t overflowed_transactions_with(uint64_t setting) const {
    return test_backend.counts().overflowed_transactions(size_index_for_setting(setting));
  }

  SimulatedLockManager lock_manager{/*group_count=*/1};
  TestBackend test_backend{lock_manager, /*is_client=*/true};
  Backend<SimulatedServer>& backend = test_backend.backend();

 private:
  uint32_t next_relid_ = kFirstUnsharedRelid;
};

// ---- The outcome of a request ----

// Our code sees a request before the server has decided its outcome. The request stays pending until the next
// access to the LOCALLOCK table.
TEST_F(LockCounting, RequestIsCountedOnlyAtTheNextEventInTheLocalLockTable) {
  lock_new_relations(1);
  EXPECT_EQ(test_backend.counts().requests(), 0U);
  lock_new_relations(1);
  EXPECT_EQ(test_backend.counts().requests(), 1U);
}

TEST_F(LockCounting, RepeatedLocksStrongerModesAndSharedCatalogsAreNotCounted) {
  constexpr uint32_t kSharedCatalog = kFirstUnsharedRelid - 1;
  const uint32_t relid = lock_new_relations(1);
  lock_manager.acquire(relid, kAccessShare);
  lock_manager.acquire(relid, kShareUpdateExclusive);
  lock_manager.acquire(kSharedCatalog, kAccessShare);
  EXPECT_EQ(outcomes(), (Outcomes{{kFastPathGrants, 1}}));
}

// The server refuses the fast path when all slots are used, even if the relation already has a slot.
TEST_F(LockCounting, SecondModeSharesTheSlotOfItsRelationUnlessAllSlotsAreUsed) {
  const uint32_t fifteenth_relid = lock_new_relations(15);
  lock_manager.acquire(fifteenth_relid, kRowExclusive);
  const uint32_t sixteenth_relid = lock_new_relations(1);
  EXPECT_EQ(outcomes(), (Outcomes{{kFastPathGrants, 17}}));

  lock_manager.acquire(sixteenth_relid, kRowExclusive);
  EXPECT_EQ(outcomes(), (Outcomes{{kFastPathGrants, 17}, {kOverflows, 1}}));
}

// Another backend's strong lock moves our lock from its slot to the shared lock table. The server recounts
// our used slots only when we release a lock.
TEST_F(LockCounting, SlotFreedByStrongLockerCountsAsUsedUntilTheNextRelease) {
  const uint32_t sixteenth_relid = lock_new_relations(16);
  lock_manager.transfer_to_shared_table(sixteenth_relid);
  const uint32_t seventeenth = lock_new_relations(1);
  EXPECT_EQ(outcomes(), (Outcomes{{kFastPathGrants, 16}, {kOverflows, 1}}));

  // After the release a slot is free, so a request that gets none is a strong conflict and not an overflow.
  lock_manager.release(seventeenth, kAccessShare);
  request_against_strong_lock(new_relation(), SharedTableResult::kGranted);
  EXPECT_EQ(outcomes(), (Outcomes{{kFastPathGrants, 16}, {kOverflows, 1}, {kStrongConflicts, 1}}));
}

// A cancelled wait leaves an entry in the LOCALLOCK table, which both lookups and requests then find.
TEST_F(LockCounting, AfterCancelledWaitNewRequestsAreCountedButLookupsAreNot) {
  const uint32_t relid = new_relation();
  request_against_strong_lock(relid, SharedTableResult::kWaitCancelled);
  backend.on_subtransaction_abort(server.subtransaction + 1);  // an inner subtransaction catches the error
  lock_manager.look_up(relid, kAccessShare);
  EXPECT_EQ(outcomes(), (Outcomes{{kStrongConflicts, 1}}));

  request_against_strong_lock(relid, SharedTableResult::kWaitCancelled);
  EXPECT_EQ(outcomes(), (Outcomes{{kStrongConflicts, 2}}));

  request_against_strong_lock(relid, SharedTableResult::kRefused);
  EXPECT_EQ(outcomes(), (Outcomes{{kStrongConflicts, 3}}));
  EXPECT_EQ(backend.locks().statement_locks().added, 0);  // the statement has gained no lock
}

// A full lock table, a refused request and a release each remove an ungranted entry from the LOCALLOCK table.
TEST_F(LockCounting, FullLockTableIsDistinguishedFromRefusalAndRelease) {
  const uint32_t relid_in_slot = lock_new_relations(16);
  const uint32_t relid_in_shared_table = lock_new_relations(1);
  lock_manager.release(relid_in_shared_table, kAccessShare);
  lock_manager.release(relid_in_slot, kAccessShare);
  // Fill the slots again, so that the next requests go to the shared lock table.
  lock_new_relations(1);
  lock_manager.acquire(new_relation(), kAccessShare, SharedTableResult::kRefused);
  lock_manager.acquire(new_relation(), kShareUpdateExclusive, SharedTableResult::kRefused);
  EXPECT_EQ(test_backend.lock_table_full_count, 0);

  lock_manager.acquire(new_relation(), kAccessShare, SharedTableResult::kTableFull);
  lock_manager.acquire(new_relation(), kShareUpdateExclusive, SharedTableResult::kTableFull);
  EXPECT_EQ(test_backend.lock_table_full_count, 2);
  // The shared lock table got the seventeenth request, the two refused ones, and the two that found it full.
  EXPECT_EQ(shared_table_requests(test_backend.counts(), kRelationLock), 5U);
}

// The backend collects overflows in a private buffer. This statement fills that buffer twice.
TEST_F(LockCounting, NoOverflowIsLostWhenTheBufferFillsUp) {
  const uint64_t overflows = 2 * backend.locks().overflows().room() + 1;
  lock_new_relations(1);
  commit();

  lock_new_relations(kSlotsPerGroup + overflows);
  EXPECT_EQ(outcomes(), (Outcomes{{kFastPathGrants, 1 + kSlotsPerGroup}, {kOverflows, overflows}}));
  EXPECT_EQ(backend.locks().statement_locks().peak_added, kSlotsPerGroup + overflows);
  commit();
  EXPECT_EQ(test_backend.overflows_in_relation_table() + test_backend.unattributed_overflows(), overflows);
}

TEST_F(LockCounting, ListenerGetsTheOutcomeOfEveryRequest) {
  static std::vector<Counter> received;
  commit();
  backend.locks().set_request_listener([](CountedRequest request) { received.push_back(request.outcome); });
  lock_new_relations(17);
  backend.locks().set_request_listener(nullptr);

  ASSERT_EQ(received.size(), 17U);
  EXPECT_EQ(received.front(), kFastPathGrants);
  EXPECT_EQ(received.back(), kOverflows);
}

// In our self-test, a backend takes a lock only to check that our code can observe the request.
TEST_F(LockCounting, RequestsOfTheSelfTestAreNotCounted) {
  LockTracker<SimulatedServer>& tracker = backend.locks();
  lock_new_relations(1);
  const uint64_t requests_seen_by_self_test = tracker.run_self_test([&] {
    lock_new_relations(2);
    tracker.count_pending_request();
    return tracker.statement_locks().requests;
  });
  EXPECT_EQ(requests_seen_by_self_test, 2U);
  EXPECT_EQ(tracker.statement_locks().requests, 1U);
  EXPECT_EQ(outcomes(), (Outcomes{{kFastPathGrants, 1}}));
}

TEST_F(LockCounting, CountingResumesAfterAnErrorInTheSelfTest) {
  LockTracker<SimulatedServer>& tracker = backend.locks();
  lock_new_relations(1);
  // The exception takes the place of ereport(ERROR).
  const auto failing_self_test = []() -> int { throw std::runtime_error("error in the self-test"); };
  EXPECT_THROW(tracker.run_self_test(failing_self_test), std::runtime_error);
  backend.on_transaction_end(/*aborted=*/true);
  lock_new_relations(1);
  EXPECT_EQ(outcomes(), (Outcomes{{kFastPathGrants, 2}}));
}

// ---- The cause of an overflow ----

// PREPARE TRANSACTION empties the slots, but leaves the server's count of used slots at 16.
TEST_F(LockCounting, OverflowAfterPrepareTransactionIsDueToTheStaleSlotCount) {
  lock_new_relations(16);
  backend.locks().count_pending_request();
  lock_manager.transfer_all_to_shared_table();
  commit();

  lock_new_relations(1);
  commit();
  EXPECT_EQ(outcomes(), (Outcomes{{kFastPathGrants, 16}, {kOverflows, 1}}));
  EXPECT_EQ(causes(), (Causes{{kStaleSlotCount, 1}}));
  // Even the largest setting would not have prevented this overflow.
  EXPECT_EQ(overflowed_transactions_with(slots_at_size(kFastPathSizeCount - 1)), 1U);
}

TEST_F(LockCounting, LargeStatementAndLongTransactionGetDifferentCauses) {
  // The first statement overflows twice. The three overflows of the second get the same cause.
  lock_new_relations(18, kRowExclusive);
  end_statement();
  lock_new_relations(3);
  commit();
  EXPECT_EQ(causes(), (Causes{{kManyWrites, 5}}));

  // Each of these statements would fit alone, and the last one overflows four times.
  for (int i = 0; i < 5; ++i) {
    lock_new_relations(4);
    end_statement();
  }
  commit();
  EXPECT_EQ(causes(), (Causes{{kManyWrites, 5}, {kEarlierStatements, 4}}));
  EXPECT_EQ(overflowed_transactions_with(16), 2U);
  EXPECT_EQ(overflowed_transactions_with(32), 0U);
}

// Parallel workers have overflowed 7 times during a statement. That must not change the cause that is found
// in the next transaction. Outside a transaction block, the simple protocol commits before the statement
// ends. Inside a block, the commit comes after the statement has ended.
TEST_F(LockCounting, OverflowsOfParallelWorkersDoNotAffectTheCauseInALaterTransaction) {
  uint64_t completed_iterations = 0;
  for (const bool is_in_block : {false, true}) {
    backend.own().entry().workers_overflows.add(7);
    if (is_in_block) end_statement();
    commit();

    // Each of these statements would fit alone, and the last one overflows four times.
    for (int i = 0; i < 5; ++i) {
      lock_new_relations(4);
      end_statement();
    }
    commit();
    ++completed_iterations;
    EXPECT_EQ(causes(), (Causes{{kManyTables, 7 * completed_iterations},
                                {kEarlierStatements, 4 * completed_iterations}}));
  }
}

// The planner locks 19 relations, of which the last three overflow. The plan uses only one table, and the
// index that was locked last.
TEST_F(LockCounting, OverflowsOnIndexesThatThePlanDoesNotScanAreDueToThePlanner) {
  const int outer_depth = backend.on_planner_start({/*query_id=*/1, /*is_top_level=*/true});
  const uint32_t scanned_index = lock_new_relations(19);
  backend.on_planner_end(outer_depth);

  PlanShape plan{};
  plan.age = PlanAge::kJustPlanned;
  plan.scanned_indexes = {&scanned_index, &scanned_index + 1};
  plan.range_table_locks = 1;
  backend.locks().examine_plan(plan);
  commit();
  EXPECT_EQ(causes(), (Causes{{kIndexesLockedByPlanner, 3}}));
}

// Ten overflows are divided between two trees: a table with 6 partitions, and a parent with 14 inheritance
// children.
TEST_F(LockCounting, OverflowsAreDividedAmongPartitionTreesInProportionToTheirSize) {
  constexpr uint32_t kPartitionedTable = 1;
  constexpr uint32_t kInheritanceParent = 2;
  std::array<PartitionTree, 2> trees{};
  trees[0].root = kPartitionedTable;
  trees[0].partitions = 6;
  trees[0].cause = kManyPartitions;
  trees[1].root = kInheritanceParent;
  trees[1].partitions = 14;
  trees[1].cause = kManyInheritanceChildren;
  PlanShape plan{};
  plan.age = PlanAge::kPossiblyCached;
  plan.trees = {trees.data(), trees.data() + trees.size()};

  lock_new_relations(26);
  backend.locks().count_pending_request();
  backend.locks().examine_plan(plan);
  commit();

  EXPECT_EQ(causes(), (Causes{{kManyPartitions, 3}, {kManyInheritanceChildren, 7}}));
  for (const DiagnosisTable::Entry& entry : test_backend.diagnoses()) {
    const Diagnosis& diagnosis = entry.key.diagnosis;
    EXPECT_EQ(diagnosis.root, diagnosis.cause == kManyPartitions ? kPartitionedTable : kInheritanceParent);
  }
}

// ---- Random sessions ----

// Compares the backend's counts in shared memory with those that the simulation has kept.
void assert_counts_are_true(const RandomSession& session) {
  const Counts counts = session.test_backend.counts();
  for (const Counter outcome : {kFastPathGrants, kOverflows, kStrongConflicts})
    ASSERT_EQ(counts[outcome], session.lock_manager.true_counts[outcome]);
  ASSERT_EQ(counts.transactions(), session.transactions);
  const uint32_t size_index = session.test_backend.board().size_index();
  ASSERT_EQ(counts.overflowed_transactions(size_index), session.overflowed_transactions);
}

// Each overflow must be in the table of diagnoses, which sums up overflows by cause. It must also be counted
// under both its relation and its query or, if there was no room for that, as "unattributed".
void assert_every_overflow_is_accounted_for(const RandomSession& session) {
  const TestBackend& test_backend = session.test_backend;
  const uint64_t true_overflows = session.lock_manager.true_counts[kOverflows];

  uint64_t diagnosed = 0;
  for (const DiagnosisTable::Entry& entry : test_backend.diagnoses())
    diagnosed += entry.values[kDiagnosedOverflows];
  ASSERT_EQ(diagnosed, true_overflows);

  const uint64_t in_relation_table = test_backend.overflows_in_relation_table();
  ASSERT_EQ(in_relation_table, test_backend.overflows_for_query_table);
  ASSERT_EQ(in_relation_table + test_backend.unattributed_overflows(), true_overflows);
}

TEST(LockCountingInRandomSessions, AgreesWithTheLockManager) {
  Counts totals{};
  for (uint32_t seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE(seed);
    RandomSession session(seed);
    for (int i = 0; i < 300; ++i) {
      session.run_until_ready_for_query();
      session.backend.locks().count_pending_request();
      ASSERT_NO_FATAL_FAILURE(assert_counts_are_true(session));
    }

    session.backend.detach();
    ASSERT_NO_FATAL_FAILURE(assert_every_overflow_is_accounted_for(session));
    ASSERT_EQ(session.test_backend.lock_table_full_count, 0);
    for (size_t i = 0; i < kCounterCount; ++i) totals[i] += session.lock_manager.true_counts[i];
  }

  // The sessions must have produced each outcome often enough for the test to mean something.
  for (const Counter outcome : {kFastPathGrants, kOverflows, kStrongConflicts})
    EXPECT_GT(totals[outcome], 1000U);
}

}  // namespace
}  // namespace fastpaths
