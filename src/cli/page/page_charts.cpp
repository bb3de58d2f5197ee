// Adds the totals of each time step, and the gaps in the sampling, to the data of the HTML report.
#include <cmath>

#include "cli/page/page_data.h"

namespace fastpaths {
namespace {

// The sums are fractional, because a downsampled row is divided among the steps that it overlaps.
struct StepTotals {
  // These come from the timeline.
  double sampled_seconds = 0;
  double longest_row_seconds = 0;
  bool has_uncounted_seconds = false;  // in which the server could not count transactions and locks
  double transactions = 0;
  double overflows = 0;
  double connects = 0;

  // These come from the other series, which the history of an earlier version lacks.
  double seconds_with_connections = 0;
  double connection_limit = 0;
  double active_seconds = 0;
  double idle_in_transaction_seconds = 0;
  double idle_seconds = 0;
  double seconds_with_errors = 0;
  double deadlocks = 0;
  double timeouts = 0;
  double refusals = 0;
  double other_errors = 0;
};

using AllStepTotals = std::vector<StepTotals>;

// Returns the periods that were sampled.
Periods sum_timeline(const PageInput& input, AllStepTotals& totals) {
  const RowTime whole = input.steps.whole();
  Periods sampled;
  input.source.for_each_timeline_row({whole.start(), whole.end()}, [&](const TimelineRow& row) {
    const RowTime time{row.start_second, row.duration_seconds};
    const auto seconds = static_cast<double>(row.duration_seconds);
    sampled.add(time);
    input.steps.spread(time, whole, [&](size_t index, double share) {
      StepTotals& step = totals[index];
      step.sampled_seconds += share * seconds;
      step.longest_row_seconds = std::max(step.longest_row_seconds, seconds);
      if (row.values[kTimelineUncountedSeconds] != 0) step.has_uncounted_seconds = true;
      step.transactions += share * static_cast<double>(row.values[kTimelineTransactions]);
      step.overflows += share * static_cast<double>(row.values[kTimelineOverflows]);
      step.connects += share * static_cast<double>(row.values[kTimelineConnects]);
    });
  });
  return sampled;
}

double& errors_of_kind(StepTotals& step, uint32_t kind) {
  switch (kind) {
    case kDeadlockError: return step.deadlocks;
    case kLockTimeoutError:
    case kStatementTimeoutError:
    case kTransactionTimeoutError: return step.timeouts;
    case kServerFullError:
    case kConnectionLimitError: return step.refusals;
    default: return step.other_errors;
  }
}

void sum_other_series(const HistoryData& data, RowTime within, const TimeSteps& steps,
                      AllStepTotals& totals) {
  for (const Series<CounterGroup>::Sample& sample : data.counters.samples) {
    const CounterGroup& group = data.counters.group_of(sample);
    if (group.counter != kSampledSeconds) continue;
    steps.spread(sample, within, [&](size_t index, double share) {
      StepTotals& step = totals[index];
      const double seconds = share * static_cast<double>(sample.values[kCounterSum]);
      step.seconds_with_connections += seconds;
      const bool were_errors_counted = group.index == 1;
      if (were_errors_counted) step.seconds_with_errors += seconds;
      step.connection_limit = static_cast<double>(sample.values[kCounterMaximum]);
    });
  }
  for (const Series<ClientGroup>::Sample& sample : data.clients.samples) {
    steps.spread(sample, within, [&](size_t index, double share) {
      const auto seconds = [&](ClientValue value) {
        return share * static_cast<double>(sample.values[value]) / 1000;
      };
      totals[index].active_seconds += seconds(kClientActiveMs);
      totals[index].idle_in_transaction_seconds += seconds(kClientIdleInTransactionMs);
      totals[index].idle_seconds += seconds(kClientIdleMs);
    });
  }
  for (const Series<ErrorGroup>::Sample& sample : data.errors.samples) {
    steps.spread(sample, within, [&](size_t index, double share) {
      const double errors = share * static_cast<double>(sample.values[kErrorCount]);
      errors_of_kind(totals[index], data.errors.group_of(sample).kind) += errors;
    });
  }
}

// Keeps the JSON short, by writing a whole number without ".0" and any other with few digits.
PageJson short_number(double number) {
  const double scale = number < 1 ? 10'000 : 100;
  const double rounded = number < 1000 ? std::round(number * scale) / scale : std::round(number);
  const bool is_whole = rounded == std::floor(rounded) && rounded < 1e15;
  return is_whole ? PageJson(static_cast<int64_t>(rounded)) : PageJson(rounded);
}

PageJson rate_or_null(double total, double seconds) {
  return seconds > 0 ? short_number(total / seconds) : PageJson();
}

PageJson series_json(const AllStepTotals& totals) {
  PageJson series = PageJson::object();
  for (const StepTotals& step : totals) {
    const double counted_seconds = step.has_uncounted_seconds ? 0 : step.sampled_seconds;
    const double connection_seconds = step.seconds_with_connections;
    series["sampled_seconds"].push_back(short_number(step.sampled_seconds));
    series["longest_row_seconds"].push_back(short_number(step.longest_row_seconds));
    series["transactions"].push_back(rate_or_null(step.transactions, counted_seconds));
    series["overflows"].push_back(rate_or_null(step.overflows, counted_seconds));
    series["connects"].push_back(rate_or_null(step.connects, step.sampled_seconds));
    series["active"].push_back(rate_or_null(step.active_seconds, connection_seconds));
    series["idle_in_transaction"].push_back(
        rate_or_null(step.idle_in_transaction_seconds, connection_seconds));
    series["idle"].push_back(rate_or_null(step.idle_seconds, connection_seconds));
    series["connection_limit"].push_back(connection_seconds > 0 ? short_number(step.connection_limit)
                                                                : PageJson());
    series["deadlocks"].push_back(rate_or_null(step.deadlocks, step.seconds_with_errors));
    series["timeouts"].push_back(rate_or_null(step.timeouts, step.seconds_with_errors));
    series["refusals"].push_back(rate_or_null(step.refusals, step.seconds_with_errors));
    series["other_errors"].push_back(rate_or_null(step.other_errors, step.seconds_with_errors));
  }
  return series;
}

void add_gaps(const Periods& sampled, RowTime whole, PageJson& data) {
  constexpr size_t kMaxGaps = 2000;
  std::vector<RowTime> gaps;
  int64_t sampled_until = whole.start_second;
  const auto add_gap_until = [&](int64_t until) {
    if (until > sampled_until) gaps.push_back({sampled_until, until - sampled_until});
  };
  for (const RowTime period : sampled.list()) {
    add_gap_until(period.start_second);
    sampled_until = end_second(period);
  }
  add_gap_until(end_second(whole));

  data["lacks_gaps"] = gaps.size() > kMaxGaps;
  data["gaps"] = PageJson::array();
  for (const RowTime gap : longest_periods(gaps, kMaxGaps))
    data["gaps"].push_back({to_unix_seconds(gap.start()), to_unix_seconds(gap.end())});
}

}  // namespace

void add_page_charts(const PageInput& input, PageJson& data) {
  const TimeSteps& steps = input.steps;
  AllStepTotals totals(steps.count());
  const Periods sampled = sum_timeline(input, totals);
  for (const TimeSteps::Part& part : steps.parts()) {
    // The series of a long window may have been read by the minute.
    const bool must_read_again = part.needs_seconds && steps.parts().size() > 1;
    if (must_read_again) {
      const uint32_t types = block_type_mask({kCounterBlock, kClientBlock, kErrorBlock});
      sum_other_series(input.source.series(part.window(), types), part.time, steps, totals);
    } else {
      sum_other_series(input.context.data, part.time, steps, totals);
    }
  }

  data["edges"] = PageJson::array();
  for (const int64_t edge : steps.edges()) data["edges"].push_back(edge + kUnixSecondsAtTimestampZero);
  data["series"] = series_json(totals);
  add_gaps(sampled, steps.whole(), data);
}

}  // namespace fastpaths
