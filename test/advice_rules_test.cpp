// Tests the rules behind pg_fast_advice() with made-up input, so that no server or catalog is needed.
//
// Most rules are about overflows, which are weak relation lock requests that found no free fast-path slot. An
// Evidence holds what is known about one cause of a statement's overflows. A Finding is an Evidence together
// with its statement and the rule that applies.
#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <random>
#include <set>

#include "advice/capacity_advice.h"
#include "advice/full_lock_table.h"
#include "advice/page_table_advice.h"
#include "locks/error_context.h"

namespace fastpaths {
namespace {

constexpr uint64_t kKilobyte = 1 << 10;
constexpr uint64_t kMegabyte = 1 << 20;
constexpr uint64_t kGigabyte = 1 << 30;

constexpr uint32_t kDatabaseOid = 5;
constexpr uint32_t kRoleOid = 10;

// The %s in this name would expose any code that used a name as a format string.
constexpr const char* kTableName = "\"100%s\"";

testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess() << text;
  return testing::AssertionFailure() << text;
}

// ---- Building the input ----

// Returns the evidence for one overflow in one call. If the cause is kManyPartitions, the plan locks all 100
// partitions of a table, and has no condition on the key. `worst_level` is the level of the partition
// hierarchy that the advice will be about.
Evidence evidence_for(OverflowCause cause, int index_count = 0) {
  Evidence evidence{};
  evidence.cause = cause;
  evidence.values[kDiagnosedOverflows] = 1;
  evidence.values[kDiagnosedCalls] = 1;
  evidence.values[kCallsAsMainCause] = 1;
  evidence.table = kTableName;
  evidence.parent_table = kTableName;
  evidence.index_count = index_count;
  evidence.worst_level.table = kTableName;
  evidence.worst_level.key_column = "day";
  evidence.worst_level.key_type = "date";
  evidence.worst_level.children = 100;
  evidence.worst_level.locked_children = 100;
  evidence.worst_level.operator_use = OperatorUse::kPrunes;
  return evidence;
}

// Returns the evidence for a plan that compares the partition key as the ColumnTest bits in `column_tests`
// say, and locks some of the 100 partitions.
Evidence key_compared_with(int column_tests, uint64_t locked_partitions = 100) {
  Evidence evidence = evidence_for(kManyPartitions);
  evidence.worst_level.column_tests = column_tests;
  evidence.worst_level.locked_children = locked_partitions;
  return evidence;
}

// A number of transactions that each needed the same number of fast-path slots.
struct Transactions {
  uint64_t count;
  uint32_t slots_needed;
};
constexpr uint32_t kMoreSlotsThanPossible = UINT32_MAX;

// Returns the workload of a PostgreSQL 18 server with 16 slots, on which nothing has waited. Raising
// max_locks_per_transaction by one costs one megabyte.
Workload workload_with(std::initializer_list<Transactions> transactions) {
  Workload workload{};
  workload.settings.slots_follow_setting = 1;
  workload.settings.max_locks = 16;
  workload.settings.max_lock_holders = 100;
  workload.settings.table_bytes_per_lock = kMegabyte / 100;
  workload.least_serious_wait_ms = 1;
  workload.since = "May";
  workload.is_exact = true;
  workload.waited_ms = 0;
  for (const auto [count, slots_needed] : transactions) {
    const uint32_t size_index =
        slots_needed == kMoreSlotsThanPossible ? kFastPathSizeCount : size_index_for_setting(slots_needed);
    workload.totals[kTransactionsBySlotsNeeded + size_index] = count;
  }
  return workload;
}

// All five transactions of this workload have overflowed.
Workload small_workload() { return workload_with({{/*count=*/5, /*slots_needed=*/32}}); }

Finding finding_for(const Evidence& evidence, uint64_t query_id = 1) {
  Finding finding{};
  finding.query.datid = kDatabaseOid;
  finding.query.userid = kRoleOid;
  finding.query.query_id = query_id;
  finding.session_user = kRoleOid;
  finding.rule = &rule_for(evidence);
  finding.evidence = &evidence;
  finding.values = evidence.values;
  return finding;
}

// ---- Reading the output ----

std::string kind_of(const Evidence& evidence) { return rule_for(evidence).kind; }

std::string text_of(const std::optional<Advice>& advice) {
  return advice ? advice->text.advice : "no advice";
}

std::string text_for(const Evidence& evidence, const Workload& workload = small_workload(),
                     const IndexUsage& index_usage = {}) {
  return text_of(advise_on_finding(finding_for(evidence), workload, index_usage, /*hides_waits=*/false));
}

// ---- Which rule applies ----

TEST(AdviceRules, IndexesAreTheCauseOnlyIfTheTableHasMany) {
  EXPECT_EQ(kind_of(evidence_for(kIndexesLockedByPlanner, /*index_count=*/2)), "planner_indexes");
  EXPECT_EQ(kind_of(evidence_for(kIndexesLockedByPlanner, /*index_count=*/1)), "many_tables");
  EXPECT_EQ(kind_of(evidence_for(kManyWrites, /*index_count=*/5)), "written_indexes");
  EXPECT_EQ(kind_of(evidence_for(kManyWrites, /*index_count=*/4)), "many_tables");
}

// A partition and its 15 indexes take all 16 slots.
TEST(AdviceRules, WritesToPartitionsGetRoutingAdviceUnlessOnePartitionFillsTheSlots) {
  Evidence evidence = evidence_for(kManyWrites);
  evidence.is_in_partition = true;
  evidence.index_count = 14;
  EXPECT_EQ(kind_of(evidence), "partition_routing");
  evidence.index_count = 15;
  EXPECT_EQ(kind_of(evidence), "written_indexes");
}

TEST(AdviceRules, SomeCausesAlwaysGiveTheSameKindOfAdvice) {
  EXPECT_EQ(kind_of(evidence_for(kEarlierStatements, /*index_count=*/20)), "long_transaction");
  EXPECT_EQ(kind_of(evidence_for(kStaleSlotCount)), "stale_slots");
  EXPECT_EQ(kind_of(evidence_for(kSlotGroupFull)), "slot_group");
  EXPECT_EQ(kind_of(evidence_for(kManyInheritanceChildren)), "inheritance");
}

TEST(PruningAdvice, KindDependsOnWhatTheKeyIsComparedWith) {
  EXPECT_EQ(kind_of(evidence_for(kManyPartitions)), "unpruned_partitions");
  EXPECT_EQ(kind_of(key_compared_with(kComparedWithConstant)), "partition_range");
  EXPECT_EQ(kind_of(key_compared_with(kComparedWithParameter)), "generic_plan");
  EXPECT_EQ(kind_of(key_compared_with(kComparedWithOtherTable)), "joined_key");
  EXPECT_EQ(kind_of(key_compared_with(kColumnImplicitlyCast)), "type_mismatch");
  EXPECT_EQ(kind_of(key_compared_with(kColumnInExpression)), "wrapped_key");
}

TEST(PruningAdvice, ParameterOfAnotherTypeIsATypeMismatch) {
  Evidence evidence = key_compared_with(kComparedWithParameter);
  evidence.worst_level.operator_use = OperatorUse::kNeedsSameType;
  EXPECT_EQ(kind_of(evidence), "type_mismatch");
}

TEST(PruningAdvice, OperatorThatCannotPruneIsAnUnusableCondition) {
  Evidence evidence = key_compared_with(kComparedWithConstant);
  evidence.worst_level.operator_use = OperatorUse::kCannotPrune;
  EXPECT_EQ(kind_of(evidence), "unusable_condition");
}

// A stable expression, such as now(), cannot prune partitions at plan time.
TEST(PruningAdvice, StableExpressionIsTheCauseOnlyIfMostPartitionsAreLocked) {
  EXPECT_EQ(kind_of(key_compared_with(kComparedWithConstant | kComparedWithRuntimeExpression,
                                      /*locked_partitions=*/51)),
            "stable_expression");
  EXPECT_EQ(kind_of(key_compared_with(kComparedWithConstant | kComparedWithRuntimeExpression,
                                      /*locked_partitions=*/50)),
            "partition_range");
}

TEST(PruningAdvice, DoesNotClaimThatAConditionIsMissingIfSomeWereNotRecorded) {
  Evidence evidence = evidence_for(kManyPartitions);
  evidence.worst_level.may_have_more_conditions = true;
  EXPECT_EQ(kind_of(evidence), "unusable_condition");
}

TEST(PruningAdvice, LevelThatCannotBePrunedIsWorseThanAPrunableLevelWithMoreLocks) {
  const PartitionLevel unprunable =
      key_compared_with(kComparedWithOtherTable, /*locked_partitions=*/60).worst_level;
  const PartitionLevel prunable =
      key_compared_with(kComparedWithConstant, /*locked_partitions=*/100).worst_level;
  EXPECT_TRUE(is_worse_level(unprunable, prunable));
}

// ---- max_locks_per_transaction ----
//
// A pair such as {99, 64} stands for 99 transactions that each needed 64 fast-path slots.

TEST(MoreSlotsAdvice, IsNotGivenIfNoSettingWouldHelp) {
  EXPECT_FALSE(advise_more_slots(workload_with({{9, 16}, {3, kMoreSlotsThanPossible}})));
}

TEST(MoreSlotsAdvice, IsNotGivenForOneHugeTransaction) {
  EXPECT_FALSE(advise_more_slots(workload_with({{900, 16}, {1, 8192}})));
}

TEST(MoreSlotsAdvice, IgnoresOneHugeTransactionInASteadyWorkload) {
  const std::optional<Advice> advice = advise_more_slots(workload_with({{99, 64}, {1, 8192}}));
  ASSERT_TRUE(advice);
  EXPECT_STREQ(advice->kind, "raise_setting");
  EXPECT_TRUE(contains(text_of(advice), "Set max_locks_per_transaction = 64,"));
}

TEST(MoreSlotsAdvice, SaysHowManyTransactionsTheSettingWouldHelp) {
  const std::string text = text_of(advise_more_slots(workload_with({{99, 64}, {1, 8192}})));
  EXPECT_TRUE(contains(text, "99 of the 100 transactions that overflowed since May (99%)"));
}

// The setting rises from 16 to 64.
TEST(MoreSlotsAdvice, SaysHowMuchMemoryTheSettingAdds) {
  const std::string text = text_of(advise_more_slots(workload_with({{99, 64}, {1, 8192}})));
  EXPECT_TRUE(contains(text, ", and adds 48 MB"));
}

TEST(MoreSlotsAdvice, CoversLargerTransactionsThatAreATenthOfTheWorkload) {
  EXPECT_TRUE(contains(text_of(advise_more_slots(workload_with({{90, 64}, {10, 128}}))), "= 128,"));
}

TEST(MoreSlotsAdvice, RecommendsAnUpgradeBeforePostgres18) {
  Workload workload = workload_with({{9, 64}});
  workload.settings.slots_follow_setting = 0;
  const std::optional<Advice> advice = advise_more_slots(workload);
  ASSERT_TRUE(advice);
  EXPECT_STREQ(advice->kind, "upgrade");
  EXPECT_TRUE(contains(text_of(advice), "This version has 16 slots"));
}

// Returns the evidence for a transaction that held 2,000 locks when it found the shared lock table full.
Evidence failure_with_2000_locks() {
  Evidence evidence = evidence_for(kFilledLockTable);
  evidence.values[kPeakTransactionLocks] = 2000;
  return evidence;
}

AdviceText full_table_text(const Evidence& evidence, const Workload& workload = small_workload()) {
  TempVector<Finding> findings{finding_for(evidence)};
  return advise_on_full_lock_table(take_full_lock_table(findings, workload), "In May", workload).text;
}

// With 100 lock holders, the table has room for 100 times the setting. So 128 is the first power of two that
// fits 8,000 locks.
TEST(LockTableFullAdvice, MakesRoomForFourTimesTheHeldLocks) {
  EXPECT_STREQ(full_table_text(failure_with_2000_locks()).fix,
               "ALTER SYSTEM SET max_locks_per_transaction = 128;");
}

// A query that reads all partitions needs 30,000 locks, and 1024 is the first power of two that fits 60,000.
TEST(LockTableFullAdvice, MakesRoomForTwoQueriesThatLockAllPartitions) {
  Evidence evidence = failure_with_2000_locks();
  evidence.whole_tree_locks = 30'000;
  EXPECT_TRUE(contains(full_table_text(evidence).fix, "= 1024;"));
}

TEST(LockTableFullAdvice, CallsTheHeldLocksALowerBound) {
  EXPECT_TRUE(contains(full_table_text(failure_with_2000_locks()).advice, "lower bound"));
}

TEST(LockTableFullAdvice, DoesNotCallARareFailureHarmless) {
  EXPECT_FALSE(
      contains(full_table_text(failure_with_2000_locks(), workload_with({{9999, 16}})).advice, "no action"));
}

TEST(LockTableFullAdvice, DoesNotTellADumpToWorkInBatches) {
  Evidence evidence = failure_with_2000_locks();
  EXPECT_TRUE(contains(full_table_text(evidence).advice, "batches"));
  evidence.lock_user = kDumpLockUser;
  EXPECT_FALSE(contains(full_table_text(evidence).advice, "batches"));
}

// ---- The end of the text, which gives measurements and names unused indexes ----

TEST(MeasurementsInAdvice, OverflowsAreRareOnlyBelowOnePercentOfTransactions) {
  const Evidence one_overflowing_call = evidence_for(kManyTables);
  EXPECT_FALSE(contains(text_for(one_overflowing_call, workload_with({{99, 16}, {1, 32}})), "rare"));
  EXPECT_TRUE(
      contains(text_for(one_overflowing_call, workload_with({{100, 16}, {1, 32}})), "rare among 101"));
}

TEST(MeasurementsInAdvice, DoesNotCallOverflowsHarmlessIfWaitsWereNotSampled) {
  Workload workload = workload_with({{9999, 16}});
  workload.waited_ms.reset();
  const std::string text = text_for(evidence_for(kManyTables), workload);
  EXPECT_TRUE(contains(text, "are not known"));
  EXPECT_FALSE(contains(text, "no action"));
}

// Each test starts with one index that is proven to be unused, and may then take away a part of the proof.
class UnusedIndexAdvice : public testing::Test {
 protected:
  UnusedIndexAdvice() {
    usage_.counted_since = "May";
    usage_.unused_indexes = "idle_idx";
  }

  std::string text() const {
    return text_for(evidence_for(kManyWrites, /*index_count=*/20), small_workload(), usage_);
  }

  IndexUsage usage_{};
};

TEST_F(UnusedIndexAdvice, NamesAnIndexThatIsProvenUnused) {
  EXPECT_TRUE(
      contains(text(), "since May, so they are candidates to drop if no standby uses them: idle_idx. Since"));
}

TEST_F(UnusedIndexAdvice, WarnsAboutRemovedPartitions) {
  usage_.is_partitioned = true;
  EXPECT_TRUE(contains(text(), "dropped or detached"));
}

TEST_F(UnusedIndexAdvice, NamesNoIndexOnAStandby) {
  usage_.is_standby = true;
  EXPECT_FALSE(contains(text(), "idle_idx"));
}

TEST_F(UnusedIndexAdvice, NamesNoIndexIfTheStartOfCountingIsUnknown) {
  usage_.counted_since = nullptr;
  EXPECT_FALSE(contains(text(), "idle_idx"));
}

TEST_F(UnusedIndexAdvice, NamesNoIndexIfCountingStartedRecently) {
  usage_.required_age_if_unmet = "7d";  // scans have been counted for less than an unused_index_age of 7 days
  EXPECT_FALSE(contains(text(), "idle_idx"));
}

// ---- Merging findings ----

// Returns evidence with a random cause. The causes from kFilledLockTable on are about a full lock table, and
// are left out.
Evidence random_evidence(std::mt19937& random) {
  if (random() % 4 == 0) {
    constexpr int kColumnTestCount = 7;  // the number of bits in the enum ColumnTest
    const uint64_t locked_partitions = random() % 101;
    const int column_test = 1 << (random() % kColumnTestCount);
    return key_compared_with(column_test, locked_partitions);
  }
  const bool is_in_partition = random() % 2 == 0;
  const auto index_count = static_cast<int>(random() % 20);
  const auto cause = static_cast<OverflowCause>(random() % kFilledLockTable);
  Evidence evidence = evidence_for(cause, index_count);
  evidence.is_in_partition = is_in_partition;
  return evidence;
}

// Five statements have each waited for a second. Up to 39 random findings are spread over the first four.
TEST(Findings, MergingLosesNoOverflowAndNoWaitTime) {
  constexpr uint64_t kStatements = 5;
  constexpr uint64_t kWaitMs = 1000;
  std::mt19937 random(1);
  for (int iteration = 0; iteration < 100; ++iteration) {
    std::deque<Evidence> all_evidence;  // the findings point into this
    std::vector<Finding> findings;
    std::map<uint64_t, uint64_t> overflows_before;  // by query id
    for (auto count = random() % 40; count > 0; --count) {
      Evidence& evidence = all_evidence.emplace_back(random_evidence(random));
      ASSERT_TRUE(contains(text_for(evidence), kTableName)) << "every rule must name the table";
      const uint64_t query_id = 1 + random() % (kStatements - 1);
      evidence.values[kDiagnosedOverflows] = 1 + random() % 1000;
      overflows_before[query_id] += evidence.values[kDiagnosedOverflows];
      findings.push_back(finding_for(evidence, query_id));
    }
    std::vector<StatementWait> waits;
    for (uint64_t query_id = 1; query_id <= kStatements; ++query_id)
      waits.push_back({kDatabaseOid, kRoleOid, query_id, kWaitMs, /*ms_during_long_queue=*/0});

    findings.resize(merge_findings(findings.data(), findings.size(), waits.data(), waits.size()));

    std::set<std::pair<uint64_t, const Rule*>> statements_and_rules;
    std::map<uint64_t, uint64_t> overflows_after;
    std::map<uint64_t, uint64_t> attributed_ms;
    for (const Finding& finding : findings) {
      const uint64_t query_id = finding.query.query_id;
      const bool is_only_finding_of_rule = statements_and_rules.emplace(query_id, finding.rule).second;
      ASSERT_TRUE(is_only_finding_of_rule);
      overflows_after[query_id] += finding.values[kDiagnosedOverflows];
      attributed_ms[query_id] += finding.waited_ms;
    }
    for (const StatementWait& wait : waits) {
      ASSERT_EQ(overflows_after[wait.query_id], overflows_before[wait.query_id]);
      // Merging moves a statement's wait time from `waits` to its findings, if it has any.
      const bool has_findings = overflows_before[wait.query_id] != 0;
      ASSERT_EQ(wait.ms, has_findings ? 0 : kWaitMs);
      ASSERT_EQ(attributed_ms[wait.query_id] + wait.ms, kWaitMs);
    }
  }
}

// ---- Page tables ----

// Mapping all of this server's shared memory takes 2 MB of page tables in each process.
PageTableCost server_with_one_gigabyte() {
  PageTableCost cost{};
  cost.shared_memory_bytes = kGigabyte;
  cost.huge_pages_needed = 512;
  return cost;
}

// Each process has mapped all of the shared memory, and the kernel reports `table_bytes` of page tables.
PageTableCost cost_of_processes(int process_count, uint64_t table_bytes) {
  PageTableCost cost = server_with_one_gigabyte();
  for (int i = 0; i < process_count; ++i)
    cost.add_process(/*mapped_bytes=*/kGigabyte, /*virtual_bytes=*/kGigabyte, table_bytes);
  return cost;
}

// Two percent of the gigabyte is 20.5 MB. Of each process's 3 MB of page tables, 2 MB are for shared memory.
// So eleven processes reach the threshold, and ten do not.
TEST(HugePagesAdvice, NeedsPageTablesOfTwoPercentOfSharedMemory) {
  EXPECT_TRUE(advise_on_page_tables(cost_of_processes(11, 3 * kMegabyte)));
  EXPECT_FALSE(advise_on_page_tables(cost_of_processes(10, 3 * kMegabyte)));
}

TEST(HugePagesAdvice, IsNotGivenIfTheNumberOfHugePagesIsUnknown) {
  PageTableCost cost = cost_of_processes(11, 3 * kMegabyte);
  cost.huge_pages_needed = -1;
  EXPECT_FALSE(advise_on_page_tables(cost));
}

TEST(HugePagesAdvice, IsNotGivenIfTransparentHugePagesKeepThePageTablesSmall) {
  EXPECT_FALSE(advise_on_page_tables(cost_of_processes(11, 100 * kKilobyte)));
}

// The advice says "at least" before the size, so it cannot use the usual wording "under 1 MB". Page tables
// this small get advice only because ten exits took 500 ms to unmap the shared memory.
TEST(HugePagesAdvice, ShowsSmallPageTablesInKilobytes) {
  PageTableCost cost = cost_of_processes(1, 100 * kKilobyte);
  cost.timed_exits = 10;
  cost.unmap_ms = 500;
  cost.max_bytes_at_exit = kGigabyte;
  EXPECT_TRUE(contains(text_of(advise_on_page_tables(cost)), " kB of page tables"));
}

// Returns the estimated page tables for the shared memory, in a process that has mapped 4 MB of it.
uint64_t estimated_table_kb(uint64_t private_bytes, uint64_t reported_table_kb) {
  PageTableCost cost = server_with_one_gigabyte();
  cost.add_process(/*mapped_bytes=*/4 * kMegabyte, kGigabyte + private_bytes, reported_table_kb * kKilobyte);
  return cost.page_table_bytes / kKilobyte;
}

// The 4 MB can need large page tables if they are scattered. The estimate is the reported size, minus 64 kB
// for mapping the 32 MB of private memory, minus a fixed 64 kB for partly used tables.
TEST(PageTableEstimate, IsTheReportedSizeMinusThePartForPrivateMemory) {
  EXPECT_EQ(estimated_table_kb(/*private_bytes=*/32 * kMegabyte, /*reported_table_kb=*/2000),
            2000U - 64 - 64);
}

// A gigabyte of private memory, as for a large sort, could account for all of the page tables. But the 4 MB
// of shared memory still need 1024 entries of 8 bytes.
TEST(PageTableEstimate, IsAtLeastOneEntryForEachMappedPage) {
  EXPECT_EQ(estimated_table_kb(/*private_bytes=*/kGigabyte, /*reported_table_kb=*/2000), 8U);
}

TEST(PageTableEstimate, IsAtMostWhatAllOfSharedMemoryNeeds) {
  EXPECT_EQ(estimated_table_kb(/*private_bytes=*/0, /*reported_table_kb=*/9000), 2048U);
}

// ---- Finding the function's name in a line of an error's CONTEXT ----

std::string function_name_in(std::string_view context_line) {
  return std::string(function_name_in_english_line(context_line).view());
}

TEST(ErrorContext, FunctionNameHasNoSchemaQuotesOrArguments) {
  EXPECT_EQ(function_name_in("PL/pgSQL function f(integer) line 3 at PERFORM"), "f");
  EXPECT_EQ(function_name_in("PL/pgSQL function \"a.b\".\"c \"\"(d\"() line 1"), "c \"(d");
  EXPECT_EQ(function_name_in("SQL function \"g h\" statement 1"), "g h");
}

std::string translated_name_in(std::string_view line, std::string_view example, FunctionNameForm form) {
  return std::string(function_name_in_translated_line(line, example, form).view());
}

TEST(ErrorContext, TranslatedLineGivesTheNameWhereTheExampleHasIt) {
  constexpr auto kSignature = FunctionNameForm::kSignature;
  constexpr auto kBareName = FunctionNameForm::kBareName;
  EXPECT_EQ(translated_name_in("Funktion s.f(integer) Zeile 3", "Funktion \1 Zeile 0", kSignature), "f");
  EXPECT_EQ(translated_name_in("Zeile 13 der Funktion f()", "Zeile 0 der Funktion \1", kSignature), "f");
  EXPECT_EQ(translated_name_in("Funktion <g h> Anweisung 2", "Funktion <\1> Anweisung 0", kBareName), "g h");
}

TEST(ErrorContext, TranslatedLineThatQuotesAFunctionsLineGivesNoName) {
  const std::string_view line = "Anweisung <SELECT 'Funktion f() Zeile 3'>";
  EXPECT_EQ(translated_name_in(line, "Funktion \1 Zeile 0", FunctionNameForm::kSignature), "");
}

TEST(ErrorContext, LineThatIsNotAboutAFunctionGivesNoName) {
  EXPECT_EQ(function_name_in("PL/pgSQL function inline_code_block line 1 at PERFORM"), "");
  EXPECT_EQ(function_name_in("SQL statement \"SELECT 1\""), "");
  EXPECT_EQ(function_name_in(""), "");
}

}  // namespace
}  // namespace fastpaths
