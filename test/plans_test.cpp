// Tests the outlines of plans, the choice of the calls to sample, and what counts as a change of plan.
#include <gtest/gtest.h>

#include <map>

#include "cli/text/memory_scope.h"
#include "plans/plan_outline.h"
#include "plans/plan_tracker.h"
#include "plans/sample_schedule.h"

namespace fastpaths {
namespace {

// ---- Outlines ----

void add_scan(PlanOutline& outline, std::string_view words, std::string_view name) {
  outline.begin_node();
  outline.add_words(words);
  outline.add_name(name);
  outline.end_node();
}

PlanOutline join_of(std::initializer_list<std::string_view> tables) {
  PlanOutline outline;
  outline.begin_node();
  outline.add_words("Nested Loop");
  for (const std::string_view table : tables) add_scan(outline, "Seq Scan on ", table);
  outline.end_node();
  return outline;
}

PlanOutline append_of(std::initializer_list<std::string_view> scans) {
  PlanOutline outline;
  outline.begin_append();
  for (const std::string_view words : scans) add_scan(outline, words, "event");
  outline.end_node();
  return outline;
}

TEST(PlanOutline, TheOrderOfAJoinIsPartOfThePlan) {
  EXPECT_EQ(join_of({"a", "b"}).text(), "Nested Loop(Seq Scan on a, Seq Scan on b)");
  EXPECT_EQ(join_of({"a", "b"}).plan_id(), join_of({"a", "b"}).plan_id());
  EXPECT_NE(join_of({"a", "b"}).plan_id(), join_of({"b", "a"}).plan_id());
}

TEST(PlanOutline, UnusualNamesAreQuoted) {
  EXPECT_EQ(join_of({"My \"T\"", "1a"}).text(), R"(Nested Loop(Seq Scan on "My ""T""", Seq Scan on "1a"))");
}

TEST(PlanOutline, TheNumberAndOrderOfPartitionsAreNotPartOfThePlan) {
  constexpr std::string_view kSequential = "Seq Scan on ";
  constexpr std::string_view kIndexed = "Index Scan on ";
  PlanOutline pruned;
  add_scan(pruned, kSequential, "event");
  EXPECT_EQ(append_of({kSequential, kSequential}).text(), "Seq Scan on event");
  EXPECT_EQ(append_of({kSequential, kSequential}).plan_id(), pruned.plan_id());

  const PlanOutline mixed = append_of({kSequential, kIndexed, kSequential});
  EXPECT_EQ(mixed.text(), "Append(Seq Scan on event, Index Scan on event)");
  EXPECT_EQ(mixed.plan_id(), append_of({kIndexed, kSequential}).plan_id());
  EXPECT_NE(mixed.plan_id(), pruned.plan_id());
}

TEST(PlanOutline, ADifferenceBeyondTheEndOfTheTextChangesTheId) {
  const std::string name(60, 'n');
  const auto long_join_ending_in = [&](std::string_view last) {
    return join_of({name, name, name, name, name, name, name, name, last});
  };
  const PlanOutline first = long_join_ending_in("a");
  const PlanOutline second = long_join_ending_in("b");
  EXPECT_EQ(first.text().substr(first.text().size() - 3), "...");
  EXPECT_EQ(first.text(), second.text());
  EXPECT_NE(first.plan_id(), second.plan_id());
}

// ---- The choice of calls ----

TEST(PlanSampleSchedule, EveryStatementOfARepeatedSequenceIsSampledAtABoundedRate) {
  constexpr uint64_t kStatements = 20;
  constexpr int64_t kSeconds = 20;
  constexpr int64_t kMicrosPerSequence = kMicrosPerSecond / 10;
  PlanSampleSchedule schedule;
  std::map<uint64_t, int64_t> samples_by_statement;
  int64_t samples = 0;
  for (Timestamp start = kMicrosPerSecond; start < (kSeconds + 1) * kMicrosPerSecond;
       start += kMicrosPerSequence) {
    for (uint64_t statement = 1; statement <= kStatements; ++statement) {
      const uint64_t query_id = AtomicWords<uint64_t>::hash(statement);
      if (!schedule.should_sample(query_id, start + static_cast<int64_t>(statement))) continue;
      ++samples_by_statement[statement];
      ++samples;
    }
  }
  EXPECT_EQ(samples_by_statement.size(), kStatements);
  EXPECT_LE(samples, 14 * kSeconds);
}

TEST(PlanSampleSchedule, PostponedSamplingBeginsAfterOneInterval) {
  constexpr Timestamp kStart = 1000 * kMicrosPerSecond;
  PlanSampleSchedule schedule;
  schedule.postpone(kStart);
  EXPECT_FALSE(schedule.should_sample(/*query_id=*/1, kStart + 99'000));
  EXPECT_TRUE(schedule.should_sample(/*query_id=*/1, kStart + 100'000));
}

TEST(PlanSampleSchedule, SamplingGoesOnAfterTheClockIsSetBack) {
  PlanSampleSchedule schedule;
  constexpr Timestamp kNoon = kMicrosPerSecond * 12 * 3600;
  EXPECT_TRUE(schedule.should_sample(/*query_id=*/1, kNoon));
  EXPECT_FALSE(schedule.should_sample(/*query_id=*/1, kNoon + 1));
  EXPECT_TRUE(schedule.should_sample(/*query_id=*/1, kNoon / 2));
}

// ---- Changes of plan ----

constexpr uint64_t kIndexPlan = 11;
constexpr uint64_t kScanPlan = 13;
constexpr int64_t kFastMicros = 100;
constexpr int64_t kSlowMicros = 50'000;

class PlanChanges : public testing::Test {
 protected:
  // The calls are a second apart.
  void add_calls(int count, uint64_t plan_id, int64_t micros, uint32_t flags = 0) {
    for (int i = 0; i < count; ++i) {
      now_ += kMicrosPerSecond;
      tracker_->add_call({{/*userid=*/10, /*datid=*/5, /*query_id=*/77, plan_id}, now_, micros, flags, 0});
    }
  }

  GroupValues<PlanGroup> take_row_of(uint64_t plan_id) {
    TempVector<GroupValues<PlanGroup>> rows;
    tracker_->take_rows(rows);
    for (const GroupValues<PlanGroup>& row : rows) {
      if (row.group.key.plan_id == plan_id && row.group.key.query_id == 77) return row;
    }
    ADD_FAILURE() << "there is no row for the plan " << plan_id;
    return {};
  }

  TemporaryMemoryScope scope_;
  std::unique_ptr<PlanTracker> tracker_ = std::make_unique<PlanTracker>();
  Timestamp now_ = 0;
};

TEST_F(PlanChanges, ANewPlanIsComparedWithTheOneThatItReplaced) {
  add_calls(20, kIndexPlan, kFastMicros);
  add_calls(4, kScanPlan, kSlowMicros);
  const GroupValues<PlanGroup> row = take_row_of(kScanPlan);
  EXPECT_EQ(row.group.change.changed_at, 21 * kMicrosPerSecond);
  EXPECT_EQ(row.group.change.previous_plan_id, kIndexPlan);
  EXPECT_EQ(row.group.change.previous_mean_micros, uint64_t{kFastMicros});
  EXPECT_EQ(row.values[kSlowCalls], 4U);
  EXPECT_EQ(tracker_->take_slower_plan_count(), 1U);
}

TEST_F(PlanChanges, SlowerCallsWithTheSamePlanAreNoChange) {
  add_calls(20, kIndexPlan, kFastMicros);
  add_calls(20, kIndexPlan, kSlowMicros);
  EXPECT_EQ(take_row_of(kIndexPlan).group.change.changed_at, 0);
  EXPECT_EQ(tracker_->take_slower_plan_count(), 0U);
}

TEST_F(PlanChanges, PlansThatAlternateAreNoChange) {
  for (int round = 0; round < 5; ++round) {
    add_calls(3, kIndexPlan, kFastMicros);
    add_calls(1, kScanPlan, kSlowMicros);
  }
  EXPECT_EQ(take_row_of(kScanPlan).group.change.changed_at, 0);
  EXPECT_EQ(tracker_->take_slower_plan_count(), 0U);
}

TEST_F(PlanChanges, TheCustomPlansOfNewSessionsDoNotHideASwitchToAGenericPlan) {
  for (int session = 0; session < 5; ++session) {
    add_calls(5, kIndexPlan, kFastMicros);
    add_calls(5, kScanPlan, kSlowMicros, kIsGenericPlan);
  }
  EXPECT_EQ(take_row_of(kScanPlan).group.change.previous_plan_id, kIndexPlan);
}

TEST_F(PlanChanges, APlanThatHasLongBeenAbsentIsAChangeAgain) {
  add_calls(10, kScanPlan, kSlowMicros);
  add_calls(70, kIndexPlan, kFastMicros);
  add_calls(3, kScanPlan, kSlowMicros);
  EXPECT_EQ(take_row_of(kScanPlan).group.change.changed_at, 81 * kMicrosPerSecond);
}

TEST_F(PlanChanges, AFloodOfNewStatementsDoesNotDelayTheRowOfASlowerPlan) {
  add_calls(10, kIndexPlan, kFastMicros);
  for (uint64_t query_id = 1000; query_id < 4000; ++query_id)
    tracker_->add_call(
        {{/*userid=*/11, /*datid=*/5, query_id, kIndexPlan}, now_, kFastMicros, /*flags=*/0, 0});
  add_calls(3, kScanPlan, kSlowMicros);
  EXPECT_EQ(take_row_of(kScanPlan).values[kSlowCalls], 3U);
}

TEST_F(PlanChanges, AnotherRolesFloodOfStatementsDoesNotEraseThePreviousPlan) {
  add_calls(20, kIndexPlan, kFastMicros);
  for (uint64_t query_id = 1000; query_id < 30'000; ++query_id)
    tracker_->add_call({{/*userid=*/11, /*datid=*/5, query_id, kIndexPlan}, ++now_, kFastMicros, 0, 0});
  add_calls(3, kScanPlan, kSlowMicros);
  EXPECT_EQ(tracker_->take_slower_plan_count(), 1U);
}

}  // namespace
}  // namespace fastpaths
