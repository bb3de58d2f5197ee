// Divides the window of the HTML report into the time steps of its charts. The number of steps is bounded,
// however long the window is. The steps are shorter around an incident, so that a stall of a few seconds can
// still be examined in a report on a week.
#pragma once

#include <vector>

#include "history/history_data.h"

namespace fastpaths {

// The page has all its times in seconds since 1970.
inline int64_t to_unix_seconds(Timestamp time) {
  return time / kMicrosPerSecond + kUnixSecondsAtTimestampZero;
}

inline int64_t end_second(RowTime time) { return time.start_second + time.duration_seconds; }

// Joins the periods between which there are at most `max_gap_seconds`. The periods must be in order.
std::vector<RowTime> join_periods(const TempVector<RowTime>& periods, int64_t max_gap_seconds);

// Returns the `limit` longest periods, in their order.
std::vector<RowTime> longest_periods(std::vector<RowTime> periods, size_t limit);

class TimeSteps {
 public:
  // A run of steps whose data can be read together.
  struct Part {
    RowTime time;
    bool needs_seconds;  // if false, sums by the minute are exact enough

    Window window() const { return {time.start(), time.end()}; }
  };

  // `incidents` has the most important first.
  TimeSteps(Window window, const std::vector<RowTime>& incidents);

  size_t count() const { return edges_.size() - 1; }
  int64_t length_of(size_t step) const { return edges_[step + 1] - edges_[step]; }
  RowTime whole() const { return {edges_.front(), edges_.back() - edges_.front()}; }

  // The start of each step and the end of the last, in the unit of RowTime::start_second.
  const std::vector<int64_t>& edges() const { return edges_; }

  // The parts are in order, and cover all steps.
  const std::vector<Part>& parts() const { return parts_; }

  // Calls visit(step, share) for each step of `within` that overlaps a row of the history. `share` is the
  // fraction of the row that lies in the step.
  template <class Visit>
  void spread(RowTime row, RowTime within, Visit visit) const {
    const int64_t since = std::max(row.start_second, within.start_second);
    const int64_t until = std::min(end_second(row), end_second(within));
    if (since >= until) return;
    size_t step = std::upper_bound(edges_.begin(), edges_.end(), since) - edges_.begin() - 1;
    for (; edges_[step] < until; ++step) {
      const int64_t overlap = std::min(edges_[step + 1], until) - std::max(edges_[step], since);
      visit(step, static_cast<double>(overlap) / static_cast<double>(row.duration_seconds));
    }
  }

 private:
  void add_edges(RowTime time, int64_t step_seconds);
  void divide_into_parts(RowTime window, const TempVector<RowTime>& read_by_second);

  std::vector<int64_t> edges_;
  std::vector<Part> parts_;
};

}  // namespace fastpaths
