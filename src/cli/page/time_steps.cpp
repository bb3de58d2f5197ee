// Chooses round lengths for the time steps of the HTML report.
#include "cli/page/time_steps.h"

#include "advice/lost_time.h"
#include "cli/source/history_source.h"

namespace fastpaths {
namespace {

constexpr int64_t kMaxStepsOfWindow = 1100;
constexpr int64_t kMaxStepsOfIncident = 100;
constexpr size_t kMaxIncidentsWithShorterSteps = 15;

// Returns the shortest round length at which `max_steps` steps cover this many seconds. A recording of more
// than four hours is read by the minute, so no length lies between ten seconds and a minute.
int64_t choose_step_seconds(int64_t seconds, int64_t max_steps) {
  for (const int64_t length : {1, 2, 5, 10, 60, 120, 300, 600, 1800}) {
    if (length * max_steps >= seconds) return length;
  }
  int64_t length = 3600;
  while (length * max_steps < seconds) length *= 2;
  return length;
}

RowTime time_between(int64_t since, int64_t until) { return {since, until - since}; }

RowTime clip_to(RowTime window, int64_t since, int64_t until) {
  return time_between(std::max(since, window.start_second), std::min(until, end_second(window)));
}

}  // namespace

std::vector<RowTime> join_periods(const TempVector<RowTime>& periods, int64_t max_gap_seconds) {
  std::vector<RowTime> joined;
  for (const RowTime period : periods) {
    const bool is_near =
        !joined.empty() && period.start_second - end_second(joined.back()) <= max_gap_seconds;
    if (is_near) {
      joined.back() = time_between(joined.back().start_second, end_second(period));
    } else {
      joined.push_back(period);
    }
  }
  return joined;
}

std::vector<RowTime> longest_periods(std::vector<RowTime> periods, size_t limit) {
  const auto is_longer = [](RowTime a, RowTime b) { return a.duration_seconds > b.duration_seconds; };
  const auto is_earlier = [](RowTime a, RowTime b) { return a.start_second < b.start_second; };
  std::stable_sort(periods.begin(), periods.end(), is_longer);
  periods.resize(std::min(periods.size(), limit));
  std::sort(periods.begin(), periods.end(), is_earlier);
  return periods;
}

TimeSteps::TimeSteps(Window window, const std::vector<RowTime>& incidents) {
  const RowTime all =
      time_between(window.since / kMicrosPerSecond, (window.until + kMicrosPerSecond - 1) / kMicrosPerSecond);
  const int64_t usual_seconds = choose_step_seconds(all.duration_seconds, kMaxStepsOfWindow);
  edges_ = {all.start_second, end_second(all)};
  add_edges(all, usual_seconds);

  Periods read_by_second;
  if (usual_seconds < 60) read_by_second.add(all);
  for (size_t i = 0; i < std::min(incidents.size(), kMaxIncidentsWithShorterSteps); ++i) {
    // The page shows an incident with this margin on both sides.
    const int64_t margin = std::max<int64_t>(incidents[i].duration_seconds / 4, 10);
    const RowTime shown = clip_to(all, incidents[i].start_second - margin, end_second(incidents[i]) + margin);
    const int64_t step_seconds = choose_step_seconds(shown.duration_seconds, kMaxStepsOfIncident);
    if (shown.duration_seconds <= 0 || step_seconds >= usual_seconds) continue;
    add_edges(shown, step_seconds);
    if (step_seconds < 60)
      read_by_second.add(
          clip_to(all, start_of_minute(shown.start_second), round_up_to_minute(end_second(shown))));
  }
  std::sort(edges_.begin(), edges_.end());
  edges_.erase(std::unique(edges_.begin(), edges_.end()), edges_.end());
  divide_into_parts(all, read_by_second.list());
}

// Adds the multiples of `step_seconds` that lie in this time.
void TimeSteps::add_edges(RowTime time, int64_t step_seconds) {
  const int64_t first = (time.start_second + step_seconds - 1) / step_seconds * step_seconds;
  for (int64_t edge = first; edge <= end_second(time); edge += step_seconds) edges_.push_back(edge);
}

void TimeSteps::divide_into_parts(RowTime window, const TempVector<RowTime>& read_by_second) {
  int64_t covered_until = window.start_second;
  const auto add_part_until = [&](int64_t until, bool needs_seconds) {
    if (until > covered_until) parts_.push_back({time_between(covered_until, until), needs_seconds});
    covered_until = until;
  };
  for (const RowTime time : read_by_second) {
    add_part_until(time.start_second, /*needs_seconds=*/false);
    add_part_until(end_second(time), /*needs_seconds=*/true);
  }
  add_part_until(end_second(window), /*needs_seconds=*/false);
}

}  // namespace fastpaths
