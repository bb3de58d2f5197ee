// Notices when the system clock is stepped, by comparing it with a clock that nobody sets.
#pragma once

#include <optional>
#include <utility>

#include "board/records.h"

namespace fastpaths {

class ClockWatch {
 public:
  // Smaller steps do not disturb a history that is kept by the second.
  static constexpr int64_t kLeastStep = kMicrosPerSecond;

  // The steady clock is read before and after the system clock, because the process can be stopped between
  // two readings. Returns how far the system clock has been set forward since the last call, or zero.
  int64_t step(int64_t steady_before, Timestamp now, int64_t steady_after) {
    const Offset offset{now - steady_after, now - steady_before};
    const std::optional<Offset> last = std::exchange(last_, offset);
    if (!last) return 0;
    if (offset.least - last->most >= kLeastStep) return offset.least - last->most;
    if (last->least - offset.most >= kLeastStep) return offset.most - last->least;
    return 0;
  }

 private:
  // The bounds of the system clock's lead over the steady one.
  struct Offset {
    int64_t least;
    int64_t most;
  };

  std::optional<Offset> last_;
};

}  // namespace fastpaths
