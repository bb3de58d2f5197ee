// The rules of the advice, without a catalog.
#include "model/advice_rules.h"

#include <gtest/gtest.h>

#include <cstdarg>
#include <deque>
#include <map>
#include <random>

namespace fastpaths {
namespace {

[[gnu::format(printf, 1, 2)]] char* format(const char* pattern, ...) {
  static std::deque<std::array<char, 1024>> texts;
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(texts.emplace_back().data(), sizeof texts.back(), pattern,
            arguments);  // NOLINT(clang-analyzer-valist.Uninitialized)
  va_end(arguments);
  return texts.back().data();
}

std::string kind(const Evidence& evidence) {
  const Rule* rule = rule_for(evidence);
  return rule != nullptr ? rule->kind : "none";
}

Evidence of_tree(Cause cause, uint64_t locked, uint64_t partitions) {
  return {Scope::kTree, cause, 1, locked, partitions, false, false, 0, false};
}

Evidence of_relation(Cause cause, int indexes = 0, bool is_in_partition = false,
                     bool tree_has_finding = false) {
  return {Scope::kRelation, cause, 1, 0, 0, is_in_partition, tree_has_finding, indexes, false};
}

// Each pair is a level that transactions needed, and how many did.
Workload workload(const std::map<uint32_t, uint64_t>& transactions, bool is_18 = true) {
  Workload made{{}, 0, is_18};
  made.totals[kOverflows] = 1000;
  for (const auto& [level, count] : transactions) made.totals[kTransactionsAtLevel + level] = count;
  return made;
}

std::string words(const Evidence& evidence, const Workload& load = workload({{1, 5}}),
                  const IndexUse& use = {}) {
  const Finding finding{rule_for(evidence), 1, 1, evidence};
  const Subject subject{finding, load, "\"100%s\"", 20, format};
  return std::string(kind_of(subject)) + ": " + advice_for(subject, use);
}

testing::AssertionResult says(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos ? testing::AssertionSuccess()
                                              : testing::AssertionFailure() << text;
}

TEST(AdviceRules, TellLookAlikesApart) {
  EXPECT_EQ(kind(of_tree(kUnprunedPlan, 50, 100)), "unpruned_partitions");
  EXPECT_EQ(kind(of_tree(kUnprunedPlan, 49, 100)), "partition_range");
  EXPECT_EQ(kind(of_tree(kGenericPlan, 100, 100)), "generic_plan");
  EXPECT_EQ(kind(of_relation(kPlannerOnly, 2)), "planner_indexes");
  EXPECT_EQ(kind(of_relation(kPlannerOnly, 1)), "many_tables");
  EXPECT_EQ(kind(of_relation(kManyWrites, 5)), "written_indexes");
  EXPECT_EQ(kind(of_relation(kManyWrites, 4)), "many_tables");
  EXPECT_EQ(kind(of_relation(kManyWrites, 15, true)), "written_indexes");
  EXPECT_EQ(kind(of_relation(kManyWrites, 14, true)), "partition_routing");
  EXPECT_EQ(kind(of_relation(kEarlierStatements, 20)), "long_transaction");
  EXPECT_EQ(kind(of_relation(kStaleCount)), "stale_slots");
  EXPECT_EQ(kind(of_relation(kCrowdedGroup)), "slot_group");
  EXPECT_EQ(kind(of_relation(kFanOut, 0, true, true)), "none");
  EXPECT_EQ(kind(of_relation(kFanOut, 0, true, false)), "many_tables");
}

TEST(AdviceRules, AdviseASettingOnlyWhereItWouldHelp) {
  EXPECT_EQ(kind(evidence_of(workload({{0, 9}, {kLevels, 3}}))), "none");
  const Workload on_18 = workload({{2, 9}, {kLevels, 3}});
  EXPECT_TRUE(says(words(evidence_of(on_18), on_18), "raise_setting: Set max_locks_per_transaction = 64,"));
  EXPECT_TRUE(says(words(evidence_of(on_18), on_18), "only 3 of the 12 transactions"));
  const Workload on_15 = workload({{2, 9}}, false);
  EXPECT_TRUE(says(words(evidence_of(on_15), on_15), "upgrade: This version has 16 slots"));
}

TEST(AdviceRules, CallRareOnlyWhatIsUnderOneInAHundred) {
  EXPECT_TRUE(says(words(of_relation(kManyTables), workload({{0, 99}, {1, 1}})), "This matters if"));
  EXPECT_TRUE(says(words(of_relation(kManyTables), workload({{0, 100}, {1, 1}})), "rare (at most 1 of 101"));
}

TEST(AdviceRules, NameAnIndexOnlyWithProof) {
  const auto with = [](const IndexUse& use) {
    return words(of_relation(kManyWrites, 20), workload({}), use);
  };
  EXPECT_TRUE(says(with({false, "May", nullptr, "i1", false}),
                   "since May, so candidates to drop if no standby uses them: i1. This"));
  EXPECT_TRUE(says(with({false, "May", nullptr, "i1", true}), "dropped or detached"));
  for (const IndexUse& unproved :
       {IndexUse{true, "May", nullptr, "i1", false}, IndexUse{false, nullptr, nullptr, "i1", false},
        IndexUse{false, "May", "7d", "i1", false}})
    EXPECT_FALSE(says(with(unproved), "i1"));
}

TEST(AdviceRules, RankingLosesNoOverflowAndLeavesOneFindingForEachCause) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<Finding> findings;
    std::map<std::pair<const Rule*, uint32_t>, uint64_t> sums;
    std::map<std::pair<const Rule*, uint32_t>, uint32_t> worst_tables;
    for (auto count = random() % 60; count > 0; --count) {
      Evidence evidence =
          random() % 4 == 0
              ? of_tree(random() % 2 == 0 ? kUnprunedPlan : kGenericPlan, random() % 99, random() % 99)
              : of_relation(static_cast<Cause>(random() % kCauses), random() % 20, random() % 2 == 0);
      const auto table = static_cast<uint32_t>(evidence.overflows = 1 + random() % 1000);
      const Finding& finding = findings.emplace_back(
          Finding{rule_for(evidence), static_cast<uint32_t>(random() % 4), table, evidence});
      ASSERT_TRUE(says(words(evidence), "\"100%s\""));
      const std::pair key(finding.rule, finding.object);
      sums[key] += evidence.overflows;
      worst_tables[key] = std::max(worst_tables[key], table);
    }
    findings.resize(rank_findings(findings.data(), findings.size(), [] {}));
    ASSERT_EQ(findings.size(), sums.size());
    uint64_t before = UINT64_MAX;
    for (const Finding& finding : findings) {
      const std::pair key(finding.rule, finding.object);
      ASSERT_EQ(finding.evidence.overflows, sums[key]);
      ASSERT_EQ(finding.table, worst_tables[key]);
      ASSERT_GE(std::exchange(before, sums[key]), sums[key]);
    }
  }
}

}  // namespace
}  // namespace fastpaths
