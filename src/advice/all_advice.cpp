// Runs each part of the advice on a window of the activity history, and ranks the rows.
//
// Each sampled wait belongs to exactly one part. A wait for a heavyweight lock or a pin goes to its root
// blocker, a wait on LWLock:LockManager to the statement that overflowed, and a wait for subtransactions or
// MultiXacts to what has caused those. Any other wait goes to its statement's new plan if there is one, and
// otherwise to its wait event.
#include "advice/all_advice.h"

#include "advice/blame_advice.h"
#include "advice/connection_advice.h"
#include "advice/error_advice.h"
#include "advice/horizon_advice.h"
#include "advice/lock_advice.h"
#include "advice/memory_advice.h"
#include "advice/plan_advice.h"
#include "advice/timeout_advice.h"
#include "advice/transaction_cache_advice.h"
#include "advice/wait_advice.h"

namespace fastpaths {
namespace {

// A loss of a few seconds is harmless beside one that is a hundred times as large.
void demote_small_losses(AdviceRows& rows) {
  constexpr uint64_t kAlwaysSeriousMs = 10'000;
  uint64_t total_ms = 0;
  for (const Advice& row : rows) {
    if (row.severity != Severity::kHarmless && !row.is_secondary) total_ms += row.waited_ms.value_or(0);
  }
  for (Advice& row : rows) {
    if (row.severity != Severity::kWaiting || !row.waited_ms) continue;
    if (*row.waited_ms < kAlwaysSeriousMs && *row.waited_ms * 100 < total_ms)
      row.severity = Severity::kHarmless;
  }
}

void sort_worst_first(AdviceRows& rows) {
  std::sort(rows.begin(), rows.end(), [](const Advice& a, const Advice& b) {
    check_for_cancel();
    return is_worse(a, b);
  });
}

}  // namespace

AdviceRows advise(const AdviceInput& input, AdviceReader& reader) {
  const AdviceContext context(input, reader);
  AdviceRows rows;
  const TempVector<BlameCause> causes = find_blame_causes(context);
  add_blame_advice(causes, context, rows);
  add_error_advice(causes, context, rows);
  add_timeout_advice(causes, context, rows);
  add_standby_advice(find_cause(causes, BlameKind::kSynchronousStandby), context, rows);
  add_connection_advice(context, rows);
  add_lock_advice(context, rows);
  const TempVector<Holder> holders = find_holders_of_horizon(context);
  add_horizon_advice(holders, context, rows);
  add_subtransaction_advice(holders, context, rows);
  add_multixact_advice(context, rows);
  add_memory_advice(context, rows);
  const ExplainedStatements with_worse_plans = add_plan_advice(context, rows);
  add_general_wait_advice(/*includes_lock_manager=*/!were_lock_requests_counted(context), with_worse_plans,
                          context, rows);
  if (input.running && input.running->page_tables) {
    const std::optional<Advice> huge_pages = advise_on_page_tables(*input.running->page_tables);
    if (huge_pages) rows.push_back(*huge_pages);
  }
  demote_small_losses(rows);
  sort_worst_first(rows);
  return rows;
}

AdviceRows advise_on_locks(const AdviceInput& input, AdviceReader& reader) {
  AdviceRows rows;
  add_lock_advice(AdviceContext(input, reader), rows);
  sort_worst_first(rows);
  return rows;
}

const char* describe_missing_series(const HistoryData& data) {
  uint64_t sampled_seconds = 0;
  for (const TimelineTotals& row : data.timeline) sampled_seconds += row.sampled_seconds;
  uint64_t seconds_with_series = 0;
  for (const Series<CounterGroup>::Sample& sample : data.counters.samples) {
    if (data.counters.group_of(sample).counter == kSampledSeconds)
      seconds_with_series += sample.values[kCounterSum];
  }
  // The series are downsampled separately, so their rows can differ a little at both ends of the window.
  if (seconds_with_series * 10 >= sampled_seconds * 9) return nullptr;
  return format(
      "For %s, the history has no blockers, errors, connections or causes of overflows, because an earlier "
      "version wrote it, or because they have been dropped to make room.",
      duration_text((sampled_seconds - seconds_with_series) * 1000));
}

TempVector<const char*> list_blind_spots(const HistoryData& data) {
  uint64_t seconds_without_lock_counts = 0;
  for (const TimelineTotals& row : data.timeline) {
    if (!row.were_locks_counted) seconds_without_lock_counts += row.sampled_seconds;
  }
  uint64_t seconds_without_errors = 0;
  for (const Series<CounterGroup>::Sample& sample : data.counters.samples) {
    const CounterGroup& group = data.counters.group_of(sample);
    if (group.counter == kSampledSeconds && group.index == 0)
      seconds_without_errors += sample.values[kCounterSum];
  }

  TempVector<const char*> blind_spots;
  if (const char* missing_series = describe_missing_series(data)) blind_spots.push_back(missing_series);
  if (seconds_without_errors != 0) {
    blind_spots.push_back(format("Errors were not counted for %s, because log_min_messages hid them.",
                                 duration_text(seconds_without_errors * 1000)));
  }
  if (seconds_without_lock_counts != 0) {
    blind_spots.push_back(format("Lock requests and overflows were not counted for up to %s.",
                                 duration_text(seconds_without_lock_counts * 1000)));
  }
  return blind_spots;
}

}  // namespace fastpaths
