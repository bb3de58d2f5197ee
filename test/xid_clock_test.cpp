// Tests how old a transaction id is said to be by the clock.
#include "limits/xid_clock.h"

#include <gtest/gtest.h>

namespace fastpaths {
namespace {

// The server assigns 1,000 ids a second for ten minutes, and the ids wrap around after five.
TEST(XidClock, TheAgeIsALowerBoundThatIsAtMostTenSecondsTooLow) {
  constexpr uint32_t kFirstXid = UINT32_MAX - 300'500;
  constexpr int64_t kSeconds = 600;
  const auto xid_at = [&](int64_t second) { return static_cast<uint32_t>(kFirstXid + second * 1000); };
  XidClock clock;
  for (int64_t second = 0; second <= kSeconds; ++second)
    clock.note_next_xid(xid_at(second), second * kMicrosPerSecond);

  for (int64_t second = 0; second <= kSeconds; ++second) {
    const int64_t age = clock.micros_since_assigned(xid_at(second), kSeconds * kMicrosPerSecond);
    ASSERT_LE(age, (kSeconds - second) * kMicrosPerSecond);
    ASSERT_GE(age, (kSeconds - second - 10) * kMicrosPerSecond);
  }
}

TEST(XidClock, AnIdFromBeforeTheFirstReadingIsAsOldAsThatReading) {
  XidClock clock;
  EXPECT_EQ(clock.micros_since_assigned(/*xid=*/700, /*now=*/kMicrosPerSecond), 0);
  clock.note_next_xid(/*next_xid=*/900, /*now=*/kMicrosPerSecond);
  EXPECT_EQ(clock.micros_since_assigned(/*xid=*/700, /*now=*/5 * kMicrosPerSecond), 4 * kMicrosPerSecond);
}

}  // namespace
}  // namespace fastpaths
