// Tests the xid timestamps. Each records a time and the oldest transaction that was running at that time.
// With them, pg_fast_advice() finds out from a catalog row's xid whether the row is older than a given age.
#include "board/xid_timestamps.h"

#include <gtest/gtest.h>

namespace fastpaths {
namespace {

constexpr int64_t kHour = 3600 * kMicrosPerSecond;
constexpr int64_t kWeek = 7 * 24 * kHour;

// In the second and third cases, the tested transaction ids cross a wraparound of their 32 bits.
TEST(XidTimestamp, OnlyTransactionsBeforeTheOldestXidCountAsEnded) {
  constexpr uint64_t kWraparound = uint64_t{1} << 32;
  for (const uint64_t oldest_xid : {uint64_t{1000}, kWraparound - 2, 3 * kWraparound + 4}) {
    XidTimestamp timestamp{};
    timestamp.oldest_xid = oldest_xid;
    const uint64_t next_xid = oldest_xid + 20;
    for (uint64_t xid = oldest_xid - 20; xid < next_xid; ++xid)
      EXPECT_EQ(timestamp.had_transaction_ended(static_cast<uint32_t>(xid), next_xid), xid < oldest_xid)
          << "xid " << xid;
  }
}

TEST(XidTimestamps, AnEmptyListGivesAZeroedTimestamp) {
  const XidTimestamps timestamps{};
  EXPECT_EQ(timestamps.newest_old_enough(/*now=*/kWeek, /*required_age=*/kWeek).taken_at, 0);
}

// Once an hour for ten weeks, the test adds a timestamp if one is due. The required age is one week, so a
// timestamp is due every eighth of a week.
TEST(XidTimestamps, AlwaysIncludeOneThatIsJustOldEnough) {
  XidTimestamps timestamps{};
  for (int64_t now = 0; now < 10 * kWeek; now += kHour) {
    if (timestamps.is_due(now, kWeek)) {
      XidTimestamp timestamp{};
      timestamp.taken_at = now + 1;  // zero would mean "unused"
      timestamp.monotonic_time = now;
      timestamps.add(timestamp);
    }
    const int64_t age = now - timestamps.newest_old_enough(now, kWeek).monotonic_time;
    ASSERT_GE(age, std::min(now, kWeek));  // during the first week, the oldest timestamp is returned
    ASSERT_LE(age, kWeek + kWeek / 8);
  }
}

}  // namespace
}  // namespace fastpaths
