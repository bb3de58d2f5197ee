// Tells how old a transaction id is by the clock. An xmin that is a million transactions old may be a day old
// on one server, and ten seconds on another.
#pragma once

#include "board/limit_records.h"

namespace fastpaths {

// The times come from monotonic_now().
class XidClock {
 public:
  void note_next_xid(uint32_t next_xid, int64_t now) {
    const bool is_due = readings_.front().next_xid == 0 || now - readings_.front().time >= kInterval;
    if (!is_due) return;
    std::copy_backward(readings_.begin(), readings_.end() - 1, readings_.end());
    readings_.front() = {now, next_xid};
  }

  // Returns a lower bound, which does not grow beyond about an hour.
  int64_t micros_since_assigned(uint32_t xid, int64_t now) const {
    int64_t micros = 0;
    for (const Reading& reading : readings_) {
      const bool had_been_assigned = reading.next_xid != 0 && age_of_xid(xid, reading.next_xid) != 0;
      if (!had_been_assigned) break;
      micros = now - reading.time;
    }
    return micros;
  }

 private:
  static constexpr int64_t kInterval = 10 * kMicrosPerSecond;

  struct Reading {
    int64_t time;
    uint32_t next_xid;
  };

  std::array<Reading, 362> readings_{};  // the newest first
};

}  // namespace fastpaths
