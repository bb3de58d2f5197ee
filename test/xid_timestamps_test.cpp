// Dating catalog rows by marks.
#include "board/xid_timestamps.h"

#include <gtest/gtest.h>

namespace fastpaths {
namespace {

TEST(XidTimestamp, FollowsOnlyTransactionsThatHadEnded) {
  for (const uint64_t oldest : {uint64_t{1000}, (uint64_t{1} << 32) - 2, (uint64_t{3} << 32) + 4}) {
    const XidTimestamp mark{1, 1, oldest};
    for (uint64_t xid = oldest - 20; xid < oldest + 20; ++xid)
      EXPECT_EQ(mark.follows(static_cast<uint32_t>(xid), oldest + 20), xid < oldest) << xid;
  }
}

TEST(XidTimestamps, OneOfTheAgeIsAtHandOnceItHasPassed) {
  constexpr int64_t kHour = 3600 * kMicrosPerSecond;
  constexpr int64_t kWeek = 168 * kHour;
  XidTimestamps xid_timestamps{};
  EXPECT_EQ(xid_timestamps.nearest(kWeek, kWeek).at, 0);
  for (int64_t now = 0; now < 10 * kWeek; now += kHour) {
    if (xid_timestamps.is_due(now, kWeek)) xid_timestamps.add({now + 1, now, 0});
    const int64_t age = now - xid_timestamps.nearest(now, kWeek).steady;
    ASSERT_GE(age, std::min(now, kWeek));
    ASSERT_LE(age, kWeek + kWeek / 8);
  }
}

}  // namespace
}  // namespace fastpaths
