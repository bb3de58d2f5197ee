// Finds out whether a catalog row is older than a given age. A row has a transaction id but no time, so the
// collector (our sampling background worker) periodically records an "xid timestamp": the time, together with
// the oldest running transaction.
//
// Before pg_fast_advice() calls an index unused, it must know for how long the server has counted the index's
// scans. The server does not say that: the index may be new, and crash recovery zeroes the counts without
// setting stats_reset. A crash also discards all xid timestamps, so an existing xid timestamp proves that
// there has been no crash since it was taken.
#pragma once

#include "board/records.h"

namespace fastpaths {

struct XidTimestamp {
  Timestamp taken_at;
  int64_t monotonic_time;  // the same moment according to monotonic_now()
  uint64_t oldest_xid;     // a FullTransactionId; every earlier transaction had ended by that moment

  // Whether the transaction `xid` had ended when this timestamp was taken. `next_xid` is the server's present
  // next FullTransactionId. A row stores only 32 bits of its xid, so a row that was frozen long ago can be
  // mistaken for a new one. A new row is never mistaken for an old one.
  bool had_transaction_ended(uint32_t xid, uint64_t next_xid) const {
    // The distance from `xid` to `next_xid`, modulo 2^32. Subtracting and adding 1 turns a distance of 0 into
    // 2^32.
    const uint64_t xid_age = static_cast<uint32_t>(next_xid - 1 - xid) + uint64_t{1};
    return xid_age > next_xid - oldest_xid;
  }
};

constexpr size_t kXidTimestampCount = 16;

// The latest xid timestamps, newest first. Unused elements at the end are zeroed. `required_age` is the age
// that readers will ask for, in microseconds, and the timestamps are spaced to cover about twice that age.
struct XidTimestamps : std::array<XidTimestamp, kXidTimestampCount> {
  // Whether it is time to add a timestamp. `now` comes from monotonic_now().
  bool is_due(int64_t now, int64_t required_age) const {
    constexpr int64_t kIntervalsPerAge = kXidTimestampCount / 2;
    const int64_t interval = std::max(kMicrosPerSecond, required_age / kIntervalsPerAge);
    return front().taken_at == 0 || now - front().monotonic_time >= interval;
  }

  void add(const XidTimestamp& timestamp) {
    std::copy_backward(begin(), end() - 1, end());
    front() = timestamp;
  }

  // Returns the newest timestamp that is old enough, or the oldest if none is. The result is zeroed if there
  // are no timestamps. `now` comes from monotonic_now().
  XidTimestamp newest_old_enough(int64_t now, int64_t required_age) const {
    for (size_t i = 0; i + 1 < size(); ++i) {
      const bool is_old_enough = now - (*this)[i].monotonic_time >= required_age;
      const bool is_oldest = (*this)[i + 1].taken_at == 0;
      if (is_old_enough || is_oldest) return (*this)[i];
    }
    return back();
  }
};

}  // namespace fastpaths
