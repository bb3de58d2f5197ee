// Dates catalog rows, which have a transaction id and no time, by marks that the collector sets as time
// passes.
//
// A crash restarts the server's scan counts and leaves no trace of when. It also makes a new board, so a mark
// on this board proves that there has been none since.
#pragma once

#include <chrono>

#include "board/records.h"

namespace fastpaths {

// By a clock that nobody sets, in microseconds.
inline int64_t monotonic_now() {
  return std::chrono::duration_cast<std::chrono::microseconds>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

struct XidTimestamp {
  Timestamp at;
  int64_t steady;       // the same moment by monotonic_now()
  uint64_t oldest_xid;  // with its epoch; every transaction before it had ended

  // Whether the transaction that wrote a row had ended. The row has only the low half of its id, so one that
  // was frozen long ago can pass for new, but never the other way round.
  bool follows(uint32_t xid, uint64_t next_xid) const {
    const uint64_t behind = static_cast<uint32_t>(next_xid - 1 - xid) + uint64_t{1};
    return behind > next_xid - oldest_xid;
  }
};

// Newest first, and zeroed at the end while there are few. They span twice the age that is asked for.
struct XidTimestamps : std::array<XidTimestamp, 16> {
  bool is_due(int64_t steady, int64_t age) const {
    return front().at == 0 || steady - front().steady >= std::max(kMicrosPerSecond, age / 8);
  }

  void add(const XidTimestamp& mark) {
    std::copy_backward(begin(), end() - 1, end());
    front() = mark;
  }

  // The newest that has this age, or else the oldest. Zeroed if there is none.
  XidTimestamp nearest(int64_t steady, int64_t age) const {
    const auto* mark = begin();
    while (steady - mark->steady < age && mark + 1 != end() && mark[1].at != 0) ++mark;
    return *mark;
  }
};

}  // namespace fastpaths
