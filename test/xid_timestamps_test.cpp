// Dating catalog rows by marks.
#include "board/xid_timestamps.h"

#include <gtest/gtest.h>

namespace fastpaths {
namespace {

TEST(Mark, FollowsOnlyTransactionsThatHadEnded) {
  for (const uint64_t oldest : {uint64_t{1000}, (uint64_t{1} << 32) - 2, (uint64_t{3} << 32) + 4}) {
    const Mark mark{1, 1, oldest};
    for (uint64_t xid = oldest - 20; xid < oldest + 20; ++xid)
      EXPECT_EQ(mark.follows(static_cast<uint32_t>(xid), oldest + 20), xid < oldest) << xid;
  }
}

TEST(Marks, OneOfTheAgeIsAtHandOnceItHasPassed) {
  constexpr int64_t kHour = 3600 * kMicrosPerSecond;
  constexpr int64_t kWeek = 168 * kHour;
  Marks marks{};
  EXPECT_EQ(marks.nearest(kWeek, kWeek).at, 0);
  for (int64_t now = 0; now < 10 * kWeek; now += kHour) {
    if (marks.is_due(now, kWeek)) marks.add({now + 1, now, 0});
    const int64_t age = now - marks.nearest(now, kWeek).steady;
    ASSERT_GE(age, std::min(now, kWeek));
    ASSERT_LE(age, kWeek + kWeek / 8);
  }
}

}  // namespace
}  // namespace fastpaths
