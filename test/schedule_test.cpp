// The collector's clock.
#include "model/schedule.h"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace fastpaths
