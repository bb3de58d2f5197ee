// When a periodic duty is due. Its times lie on a fixed grid, so a late run does not move the later ones.
#pragma once

#include <algorithm>
#include <cassert>
#include <chrono>

namespace fastpaths {

class Schedule {
 public:
  using Duration = std::chrono::microseconds;

  // Beyond its period. What the collector mirrors must not go stale for the sake of a budget.
  static constexpr Duration kLongestPause = std::chrono::seconds(1);

  Schedule() = default;

  // Times count from the start of the grid. `budget` is the processor time that one run may take.
  Schedule(Duration period, Duration budget) : period_(period), budget_(budget) {
    assert(Duration{} < budget && budget <= period);
  }

  Duration due() const { return due_; }

  // Runs that were missed are not made up for. One that took several budgets sits out as many periods.
  void ran(Duration began, Duration cost) {
    const int64_t skipped = std::min((cost - Duration{1}) / budget_, kLongestPause / period_);
    due_ = std::max(due_, (began / period_ + 1 + skipped) * period_);
  }

 private:
  Duration period_{};
  Duration budget_{};
  Duration due_{};
};

}  // namespace fastpaths
