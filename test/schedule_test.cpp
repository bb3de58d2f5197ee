// Tests when the periodic tasks of the collector (our sampling background worker) are due, and how the
// collector detects a step of the system clock, which is a jump forward or back.
#include <gtest/gtest.h>

#include <random>

#include "extension/collector_timing.h"

namespace fastpaths {
namespace {

using namespace std::chrono_literals;

constexpr Schedule::Duration kPeriod = 100ms;
constexpr Schedule::Duration kBudget = 10ms;  // the CPU time that a task may use in each period

// Each run starts late by less than a period, and stays within the budget.
TEST(Schedule, LateRunsDoNotShiftTheSchedule) {
  constexpr int kRunsPerHour = 1h / kPeriod;
  std::mt19937 random(1);
  Schedule schedule(kPeriod, kBudget);
  for (int run = 0; run < kRunsPerHour; ++run) {
    const Schedule::Duration cpu_time = 1us * (random() % 10'001);
    const Schedule::Duration delay = 1us * (random() % 99'000);
    schedule.record_run(schedule.next_due() + delay, cpu_time);
  }
  EXPECT_EQ(schedule.next_due(), 1h);
}

TEST(Schedule, MissedRunsAreSkipped) {
  Schedule schedule(kPeriod, kBudget);
  schedule.record_run(/*start=*/5030ms, /*cpu_time=*/0ms);
  EXPECT_EQ(schedule.next_due(), 5100ms);
}

// A run that exceeds the budget delays the next run by a period for each further budget that it has begun to
// use. So after 15 ms, the next run is due at 2 s instead of 1 s. An unscheduled run at 300 ms must not bring
// that time forward.
TEST(Schedule, AnUnscheduledRunDoesNotBringTheNextRunForward) {
  Schedule schedule(/*period=*/1s, kBudget);
  schedule.record_run(/*start=*/0s, /*cpu_time=*/15ms);
  schedule.record_run(/*start=*/300ms, /*cpu_time=*/1ms);
  EXPECT_EQ(schedule.next_due(), 2s);
}

TEST(Schedule, ARunThatUsesTwoAndAHalfBudgetsIsRepeatedAfterThreePeriods) {
  Schedule schedule(kPeriod, kBudget);
  schedule.record_run(/*start=*/0s, /*cpu_time=*/25ms);
  EXPECT_EQ(schedule.next_due(), 300ms);
}

TEST(Schedule, AnExpensiveRunAddsAtMostASecondToThePeriod) {
  Schedule schedule(kPeriod, kBudget);
  schedule.record_run(/*start=*/300ms, /*cpu_time=*/1h);
  EXPECT_EQ(schedule.next_due(), 300ms + kPeriod + 1s);
}

// Readers ignore what a task has copied to shared memory once the copy is kStaleAfter microseconds old.
TEST(Schedule, ADelayedTaskRunsBeforeItsDataBecomesStale) {
  constexpr Schedule::Duration kLongestTaskPeriod = 1s;
  EXPECT_LT(kLongestTaskPeriod + Schedule::kMaxExtraDelay, 1us * kStaleAfter);
}

// Gives the detector a reading of the system clock between two readings of the monotonic clock. All times,
// and the step that is returned, are in seconds.
double detect_step(ClockStepDetector& detector, int monotonic_before, int system_time, int monotonic_after) {
  const int64_t step =
      detector.detect_step(monotonic_before * kMicrosPerSecond, system_time * kMicrosPerSecond,
                           monotonic_after * kMicrosPerSecond);
  return static_cast<double>(step) / kMicrosPerSecond;
}

// The monotonic clock stays at zero, so every change of the system clock is a step.
TEST(ClockStepDetector, ReportsAStepInEitherDirection) {
  ClockStepDetector detector;
  EXPECT_EQ(detect_step(detector, /*monotonic_before=*/0, /*system_time=*/50, /*monotonic_after=*/0), 0);
  EXPECT_EQ(detect_step(detector, 0, 80, 0), 30);
  EXPECT_EQ(detect_step(detector, 0, 75, 0), -5);
}

// The system clock is always 50 seconds ahead of the monotonic clock. The process is paused for 10 seconds at
// a time.
TEST(ClockStepDetector, DoesNotMistakeAPauseOfTheProcessForAStep) {
  ClockStepDetector detector;
  detect_step(detector, /*monotonic_before=*/0, /*system_time=*/50, /*monotonic_after=*/0);
  EXPECT_EQ(detect_step(detector, 0, 60, 10), 0) << "paused before reading the system clock";
  EXPECT_EQ(detect_step(detector, 10, 60, 20), 0) << "paused after reading the system clock";
  EXPECT_EQ(detect_step(detector, 30, 80, 30), 0) << "paused between two calls";
}

}  // namespace
}  // namespace fastpaths
