// The rules of the advice, without a catalog.
#include <map>
#include <random>

#include "advice/capacity_advice.h"
#include "advice/findings.h"
#include "advice/incident_advice.h"
#include "advice_fixtures.h"
#include "locks/error_context.h"

namespace fastpaths {
namespace {

std::string kind(const Evidence& evidence) { return rule_for(evidence).kind; }

Evidence of_relation(Cause cause, int indexes = 0, bool is_in_partition = false) {
  Evidence evidence{};
  evidence.cause = cause;
  evidence.values = {1, 1, 1};
  evidence.table = evidence.tree = "\"100%s\"";
  evidence.indexes = indexes;
  evidence.is_in_partition = is_in_partition;
  evidence.level = {evidence.table, "k", "date", false, 100, 100, 0, OperatorFit::kPrunes, false};
  return evidence;
}

Evidence of_tree(int comparands, uint64_t locked = 100, OperatorFit fit = OperatorFit::kPrunes) {
  Evidence evidence = of_relation(kPartitions);
  evidence.level.comparands = comparands;
  evidence.level.locked = locked;
  evidence.level.fit = fit;
  return evidence;
}

// Each pair is a level that transactions needed, and how many did.
Workload workload(const std::map<uint32_t, uint64_t>& transactions = {{1, 5}}, bool is_18 = true) {
  const auto memory = [](uint64_t max_locks, bool /*slots_follow_setting*/) { return max_locks << 20; };
  Workload made{format, "May", true, {}, 0, 0, is_18, 16, 100, memory, 0, nullptr};
  for (const auto& [level, count] : transactions) made.totals[kTransactionsBySize + level] = count;
  return made;
}

Finding finding_of(const Evidence& evidence, uint64_t query_id = 1) {
  return {{5, 10, query_id, 0}, 10, 0, &rule_for(evidence), &evidence, evidence.values, 0};
}

std::string words(const Evidence& evidence, const Workload& load = workload(), const IndexUse& use = {}) {
  const std::optional<Advice> advice = advice_for(finding_of(evidence), load, use);
  return advice ? advice->words.advice : "none";
}

std::string setting_for(const Workload& load) {
  const std::optional<Advice> advice = advise_more_slots(load);
  return advice ? std::string(advice->kind) + ": " + advice->words.advice : "none";
}

TEST(AdviceRules, TellLookAlikesApart) {
  EXPECT_EQ(kind(of_relation(kPlannerOnly, 2)), "planner_indexes");
  EXPECT_EQ(kind(of_relation(kPlannerOnly, 1)), "many_tables");
  EXPECT_EQ(kind(of_relation(kManyWrites, 5)), "written_indexes");
  EXPECT_EQ(kind(of_relation(kManyWrites, 4)), "many_tables");
  EXPECT_EQ(kind(of_relation(kManyWrites, 15, true)), "written_indexes");
  EXPECT_EQ(kind(of_relation(kManyWrites, 14, true)), "partition_routing");
  EXPECT_EQ(kind(of_relation(kEarlierStatements, 20)), "long_transaction");
  EXPECT_EQ(kind(of_relation(kStaleCount)), "stale_slots");
  EXPECT_EQ(kind(of_relation(kCrowdedGroup)), "slot_group");
  EXPECT_EQ(kind(of_relation(kInheritance)), "inheritance");
}

TEST(AdviceRules, NameWhatDefeatsPruning) {
  EXPECT_EQ(kind(of_tree(0)), "unpruned_partitions");
  EXPECT_EQ(kind(of_tree(kConstant)), "partition_range");
  EXPECT_EQ(kind(of_tree(kParameter)), "generic_plan");
  EXPECT_EQ(kind(of_tree(kParameter, 100, OperatorFit::kCrossesTypes)), "type_mismatch");
  EXPECT_EQ(kind(of_tree(kConstant | kExpression, 51)), "stable_expression");
  EXPECT_EQ(kind(of_tree(kConstant | kExpression, 50)), "partition_range");
  EXPECT_EQ(kind(of_tree(kJoined)), "joined_key");
  EXPECT_EQ(kind(of_tree(kCoerced)), "type_mismatch");
  EXPECT_EQ(kind(of_tree(kWrapped)), "wrapped_key");
  EXPECT_EQ(kind(of_tree(kConstant, 100, OperatorFit::kCannotPrune)), "unusable_condition");
  Evidence partly_read = of_tree(0);
  partly_read.level.may_have_more_conditions = true;
  EXPECT_EQ(kind(partly_read), "unusable_condition");
  EXPECT_TRUE(matters_more(of_tree(kJoined, 60).level, of_tree(kConstant).level));
}

TEST(AdviceRules, AdviseTheSmallestSettingForTheSteadyWorkload) {
  EXPECT_EQ(setting_for(workload({{0, 9}, {kFastPathSizes, 3}})), "none");
  EXPECT_EQ(setting_for(workload({{0, 900}, {9, 1}})), "none") << "one dump";
  const std::string on_18 = setting_for(workload({{2, 99}, {9, 1}}));
  EXPECT_TRUE(says(on_18, "raise_setting: Set max_locks_per_transaction = 64,"));
  EXPECT_TRUE(says(on_18, "99 of the 100 transactions that overflowed since May (99%), and adds 48 MB"));
  EXPECT_TRUE(says(setting_for(workload({{2, 90}, {3, 10}})), "= 128,"));
  EXPECT_TRUE(says(setting_for(workload({{2, 9}}, false)), "upgrade: This version has 16 slots"));
}

TEST(AdviceRules, GiveAFailureMoreRoomThanItHad) {
  Evidence failure = of_relation(kFilledLockTable);
  failure.values[kMaxLocks] = 2000;
  EXPECT_STREQ(about_exhaustion(failure, workload()).fix,
               "ALTER SYSTEM SET max_locks_per_transaction = 128;");
  EXPECT_TRUE(says(words(failure), "lower bound"));
  EXPECT_FALSE(says(words(failure, workload({{0, 9999}})), "no action"));
  failure.tree_locks = 30'000;
  EXPECT_TRUE(says(about_exhaustion(failure, workload()).fix, "= 1024;"));
}

TEST(AdviceRules, CallRareOnlyWhatIsUnderOneInAHundred) {
  EXPECT_FALSE(says(words(of_relation(kManyTables), workload({{0, 99}, {1, 1}})), "rare"));
  EXPECT_TRUE(says(words(of_relation(kManyTables), workload({{0, 100}, {1, 1}})), "rare among 101"));
}

TEST(AdviceRules, CallNothingHarmlessThatWasNotSampled) {
  Workload unsampled = workload({{0, 9999}});
  unsampled.waited_ms.reset();
  EXPECT_TRUE(says(words(of_relation(kManyTables), unsampled), "are not known"));
  EXPECT_FALSE(says(words(of_relation(kManyTables), unsampled), "no action"));
}

TEST(AdviceRules, NameAnIndexOnlyWithProof) {
  const auto with = [](const IndexUse& use) { return words(of_relation(kManyWrites, 20), workload(), use); };
  EXPECT_TRUE(says(with({false, "May", nullptr, "i1", false}),
                   "since May, so candidates to drop if no standby uses them: i1. Since"));
  EXPECT_TRUE(says(with({false, "May", nullptr, "i1", true}), "dropped or detached"));
  for (const IndexUse& unproved :
       {IndexUse{true, "May", nullptr, "i1", false}, IndexUse{false, nullptr, nullptr, "i1", false},
        IndexUse{false, "May", "7d", "i1", false}})
    EXPECT_FALSE(says(with(unproved), "i1"));
}

TEST(Findings, LoseNoOverflowAndNoWaitInMerging) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::deque<Evidence> evidence;
    std::vector<Finding> findings;
    std::map<uint64_t, uint64_t> overflows;
    for (auto count = random() % 40; count > 0; --count) {
      evidence.push_back(random() % 4 == 0 ? of_tree(1 << random() % 7, random() % 101)
                                           : of_relation(static_cast<Cause>(random() % kFilledLockTable),
                                                         static_cast<int>(random() % 20), random() % 2 == 0));
      ASSERT_TRUE(says(words(evidence.back()), "\"100%s\""));
      const uint64_t query_id = 1 + random() % 4;
      overflows[query_id] += evidence.back().values[kDiagnosedOverflows] = 1 + random() % 1000;
      findings.push_back(finding_of(evidence.back(), query_id));
    }
    std::vector<StatementWait> waits;
    for (uint64_t id = 1; id <= 5; ++id) waits.push_back({5, 10, id, 1000, 0});
    findings.resize(merge_findings(findings.data(), findings.size(), waits.data(), waits.size(), [] {}));
    std::map<std::pair<uint64_t, const Rule*>, int> rows;
    for (const StatementWait& wait : waits) ASSERT_EQ(wait.ms, overflows[wait.query_id] != 0 ? 0U : 1000U);
    for (const Finding& finding : findings) {
      ASSERT_EQ(++rows[std::pair(finding.query.query_id, finding.rule)], 1);
      overflows[finding.query.query_id] -= finding.values[kDiagnosedOverflows];
      waits[finding.query.query_id - 1].ms += finding.waited_ms;
    }
    for (const StatementWait& wait : waits)
      ASSERT_EQ(std::pair(overflows[wait.query_id], wait.ms), (std::pair<uint64_t, uint64_t>(0, 1000)));
  }
}

TEST(IncidentAdvice, BlamesTheRootOfAQueueForTheTimeInTheWindow) {
  static constexpr std::array<int32_t, 2> kPids{1, 2};
  const auto episode = [](int32_t pid, int64_t began, int64_t ended) {
    Episode made{};
    made.pid = pid;
    made.began = began * kMicrosPerSecond;
    made.ended = ended * kMicrosPerSecond;
    made.activity = pid == 1 ? kIdleInTransaction : "SELECT";
    if (pid > 1) made.holders = {reinterpret_cast<const char*>(&kPids[pid - 2]), sizeof(int32_t)};
    return made;
  };
  std::array episodes{episode(3, 15, 30), episode(1, 1, 20), episode(2, 5, 20)};
  std::array<Blame, 6> blames{};
  std::vector<std::pair<int32_t, uint64_t>> found;
  for_each_culprit(
      episodes.data(), episodes.size(), {10 * kMicrosPerSecond, kLatestTime}, blames.data(), [] {},
      [&](const Culprit& culprit) { found.emplace_back(culprit.worst->pid, culprit.waited_ms); });
  EXPECT_EQ(found, (decltype(found){{1, 15'000}}));
}

TEST(IncidentAdvice, NeedsEvidence) {
  EXPECT_TRUE(advise_on_churn({"a", "a", 50, 150, 0, 1}, format));
  EXPECT_FALSE(advise_on_churn({"a", "a", 50, 151, 0, 1}, format));
  EXPECT_FALSE(advise_on_churn({"a", "a", 49, 49, 0, 1}, format));
  const uint64_t shared = 1 << 30;
  const auto is_advised = [&](int processes, uint64_t table_bytes, int64_t huge_pages) {
    PageTables tables{shared, 0, 0, 0, 0, huge_pages, false};
    for (int i = 0; i < processes; ++i) tables.add_process(shared, shared, table_bytes);
    return advise_on_page_tables(tables, format).has_value();
  };
  EXPECT_TRUE(is_advised(11, 3 << 20, 512));
  EXPECT_FALSE(is_advised(10, 3 << 20, 512));
  EXPECT_FALSE(is_advised(11, 3 << 20, -1));
  EXPECT_FALSE(is_advised(11, 100 << 10, 512)) << "transparent huge pages have shrunk them already";
}

TEST(PageTables, AreThoseThatOtherMemoryCannotAccountFor) {
  const uint64_t shared = 1 << 30;
  const auto kilobytes = [&](uint64_t mapped, uint64_t other_memory, uint64_t all_kilobytes) {
    PageTables tables{shared, 0, 0, 0, 0, 512, false};
    tables.add_process(mapped, shared + other_memory, all_kilobytes << 10);
    return tables.table_bytes >> 10;
  };
  EXPECT_EQ(kilobytes(4 << 20, 32 << 20, 2000), 2000U - 64 - 64) << "scattered pages";
  EXPECT_EQ(kilobytes(4 << 20, shared, 2000), 8U) << "a large sort";
  EXPECT_EQ(kilobytes(4 << 20, 0, 9000), 2048U) << "all of it needs no more";
}

TEST(ErrorContext, GivesTheNameOfAFunction) {
  for (const auto& [line, name] : std::map<std::string_view, std::string_view>{
           {"PL/pgSQL function f(integer) line 3 at PERFORM", "f"},
           {"PL/pgSQL function \"a.b\".\"c \"\"(d\"() line 1", "c \"(d"},
           {"PL/pgSQL function inline_code_block line 1 at PERFORM", ""},
           {"SQL function \"g h\" statement 1", "g h"},
           {"SQL statement \"SELECT 1\"", ""},
           {"", ""}})
    EXPECT_EQ(function_in_context(line).view(), name) << line;
}

}  // namespace
}  // namespace fastpaths
