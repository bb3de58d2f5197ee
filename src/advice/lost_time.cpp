// Keeps sets of periods, and holds the limits above which short waits count as serious. docs/advice.md states
// these limits too.
#include "advice/lost_time.h"

namespace fastpaths {
namespace {

// Short waits that add up to less than this rest on too few samples.
constexpr uint64_t kMinShortWaitsMs = 5000;

constexpr double kNoticeableMsPerTransaction = 20;
constexpr double kMinWaitersInQueue = 5;
constexpr double kMostOfTheTime = 0.6;

int64_t end_second_of(RowTime time) { return time.start_second + time.duration_seconds; }

int64_t seconds_in_both(RowTime a, RowTime b) {
  const int64_t start = std::max(a.start_second, b.start_second);
  const int64_t end = std::min(end_second_of(a), end_second_of(b));
  return std::max<int64_t>(end - start, 0);
}

}  // namespace

void Periods::add(RowTime time) {
  const auto ends_earlier = [&](RowTime period) { return end_second_of(period) < time.start_second; };
  const auto first = std::partition_point(periods_.begin(), periods_.end(), ends_earlier);
  int64_t start = time.start_second;
  int64_t end = end_second_of(time);
  auto after = first;
  for (; after != periods_.end() && after->start_second <= end; ++after) {
    start = std::min(start, after->start_second);
    end = std::max(end, end_second_of(*after));
  }
  periods_.insert(periods_.erase(first, after), {start, end - start});
}

void Periods::add(const Periods& other) {
  for (const RowTime period : other.periods_) add(period);
}

int64_t Periods::shared_seconds(RowTime time) const {
  const auto ends_earlier = [&](RowTime period) { return end_second_of(period) <= time.start_second; };
  auto period = std::partition_point(periods_.begin(), periods_.end(), ends_earlier);
  int64_t seconds = 0;
  for (; period != periods_.end() && period->start_second < end_second_of(time); ++period)
    seconds += seconds_in_both(*period, time);
  return seconds;
}

uint64_t Periods::total_seconds() const {
  uint64_t seconds = 0;
  for (const RowTime period : periods_) seconds += period.duration_seconds;
  return seconds;
}

double LostTime::average_waiters() const {
  return static_cast<double>(ms) / static_cast<double>(std::max<uint64_t>(periods.total_seconds(), 1) * 1000);
}

LoadFinder::LoadFinder(const TempVector<TimelineTotals>& timeline) : rows_(timeline) {
  std::sort(rows_.begin(), rows_.end(),
            [](const TimelineTotals& a, const TimelineTotals& b) { return a.start_second < b.start_second; });
  for (const TimelineTotals& row : rows_)
    longest_row_seconds_ = std::max(longest_row_seconds_, row.duration_seconds);
}

ServerLoad LoadFinder::during(const Periods& periods) const {
  ServerLoad load;
  for (const RowTime period : periods.list()) {
    check_for_cancel();
    const auto is_too_early = [&](const TimelineTotals& row) {
      return row.start_second + longest_row_seconds_ <= period.start_second;
    };
    auto row = std::partition_point(rows_.begin(), rows_.end(), is_too_early);
    for (; row != rows_.end() && row->start_second < end_second_of(period); ++row) {
      const int64_t seconds = seconds_in_both(*row, period);
      if (seconds == 0) continue;
      const double part = static_cast<double>(seconds) / static_cast<double>(row->duration_seconds);
      load.active_ms += part * static_cast<double>(row->active_ms);
      load.transactions += part * static_cast<double>(row->transactions);
      if (!row->were_locks_counted) load.are_transactions_known = false;
    }
  }
  return load;
}

double share_of_active_time(uint64_t lost_ms, const ServerLoad& load) {
  const auto lost = static_cast<double>(lost_ms);
  return lost / std::max({load.active_ms, lost, 1.0});
}

bool delays_transactions(const LostTime& lost, const ServerLoad& load) {
  if (lost.ms < kMinShortWaitsMs || !load.are_transactions_known) return false;
  return static_cast<double>(lost.ms) >= kNoticeableMsPerTransaction * load.transactions;
}

bool takes_most_of_the_time(const LostTime& lost, const ServerLoad& load) {
  return lost.ms >= kMinShortWaitsMs && lost.average_waiters() >= kMinWaitersInQueue &&
         share_of_active_time(lost.ms, load) >= kMostOfTheTime;
}

}  // namespace fastpaths
