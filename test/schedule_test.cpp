// The collector's clock.
#include "extension/collector_timing.h"

#include <gtest/gtest.h>

#include "extension/clock_watch.h"

#include <random>

#include "board/board.h"

namespace fastpaths {
namespace {

using namespace std::chrono_literals;

TEST(Schedule, LateRunsDoNotAddUp) {
  std::mt19937 random(1);
  Schedule schedule(100ms, 10ms);
  for (int run = 0; run < 36000; ++run)
    schedule.ran(schedule.due() + 1us * (random() % 99'000), 1us * (random() % 10'001));
  EXPECT_EQ(schedule.due(), 1h);
}

TEST(Schedule, MissedRunsAreNotMadeUpFor) {
  Schedule schedule(100ms, 10ms);
  schedule.ran(5030ms, 0ms);
  EXPECT_EQ(schedule.due(), 5100ms);
}

TEST(Schedule, AnEarlyRunLeavesTheNextWhereItWas) {
  Schedule schedule(1s, 10ms);
  schedule.ran(0s, 15ms);
  schedule.ran(300ms, 1ms);
  EXPECT_EQ(schedule.due(), 2s);
}

TEST(Schedule, ACostlyDutyKeepsToItsShareButNeverGoesStale) {
  Schedule schedule(100ms, 10ms);
  schedule.ran(0s, 25ms);
  EXPECT_EQ(schedule.due(), 300ms);
  schedule.ran(300ms, 1h);
  EXPECT_EQ(schedule.due(), 1400ms);
  EXPECT_LT(1s + Schedule::kLongestPause, 1us * kStaleAfter);
}

TEST(ClockWatch, TellsAStepInEitherDirection) {
  ClockWatch clock;
  EXPECT_EQ(clock.step(0, 50 * kMicrosPerSecond, 0), 0);
  EXPECT_EQ(clock.step(0, 80 * kMicrosPerSecond, 0), 30 * kMicrosPerSecond);
  EXPECT_EQ(clock.step(0, 75 * kMicrosPerSecond, 0), -5 * kMicrosPerSecond);
}

TEST(ClockWatch, TakesNoPauseOfTheProcessForAStep) {
  ClockWatch clock;
  clock.step(0, 50 * kMicrosPerSecond, 0);
  EXPECT_EQ(clock.step(0, 60 * kMicrosPerSecond, 10 * kMicrosPerSecond), 0);
  EXPECT_EQ(clock.step(10 * kMicrosPerSecond, 60 * kMicrosPerSecond, 20 * kMicrosPerSecond), 0);
  EXPECT_EQ(clock.step(30 * kMicrosPerSecond, 80 * kMicrosPerSecond, 30 * kMicrosPerSecond), 0);
}

}  // namespace
}  // namespace fastpaths
