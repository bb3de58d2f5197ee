// Tells the collector (our sampling background worker) when each of its tasks is due, and whether the system
// clock has jumped. This needs no header of the server, so that it can be unit-tested.
#pragma once

#include <algorithm>
#include <cassert>
#include <chrono>
#include <optional>

#include "board/records.h"

namespace fastpaths {

// The schedule of one periodic task. All times count from the collector's start. A task is due only at
// multiples of its period, so a late run does not delay the following runs.
class Schedule {
 public:
  using Duration = std::chrono::microseconds;

  // This is the longest that a task is postponed for exceeding its CPU budget. After a longer delay, readers
  // would treat the task's data in shared memory as stale.
  static constexpr Duration kMaxExtraDelay = std::chrono::seconds(1);

  Schedule() = default;

  // `budget` is the CPU time that the task may use per period.
  Schedule(Duration period, Duration budget) : period_(period), budget_(budget) {
    assert(Duration{} < budget && budget <= period);
  }

  Duration next_due() const { return next_due_; }

  // Schedules the next run. Runs that were missed are not made up for. If this run used, for example, three
  // times its budget, the next run is due three periods later instead of one.
  void record_run(Duration start, Duration cpu_time) {
    // Subtracting a microsecond makes a run that used exactly its budget count as within the budget.
    const int64_t extra_budgets = (cpu_time - Duration{1}) / budget_;
    const int64_t skipped_periods = std::min<int64_t>(extra_budgets, kMaxExtraDelay / period_);
    const int64_t current_period = start / period_;
    next_due_ = std::max(next_due_, (current_period + 1 + skipped_periods) * period_);
  }

 private:
  Duration period_{};
  Duration budget_{};
  Duration next_due_{};
};

// Detects that the system clock has been set, by watching its offset from the monotonic clock.
class ClockStepDetector {
 public:
  // Returns by how many microseconds the system clock has been set forward (positive) or back (negative)
  // since the previous call, or zero. The caller reads the monotonic clock both before and after the system
  // clock, because the process can be paused between any two of those calls.
  int64_t detect_step(int64_t monotonic_before, Timestamp system_time, int64_t monotonic_after) {
    const std::optional<OffsetRange> previous = last_offset_;
    const OffsetRange current{system_time - monotonic_after, system_time - monotonic_before};
    last_offset_ = current;
    if (!previous) return 0;

    const int64_t forward_step = current.low - previous->high;
    if (forward_step >= kMinStep) return forward_step;
    const int64_t backward_step = previous->low - current.high;
    if (backward_step >= kMinStep) return -backward_step;
    return 0;
  }

 private:
  // A smaller step does no harm, because the collector stores its samples by whole seconds.
  static constexpr int64_t kMinStep = kMicrosPerSecond;

  // The range in which the system time minus the monotonic time must lie.
  struct OffsetRange {
    int64_t low;
    int64_t high;
  };

  std::optional<OffsetRange> last_offset_;
};

}  // namespace fastpaths
