// Reads the input of the advice from the board (our shared memory segment) of a running server.
#include "advice/advice_input.h"

#include "titles/processes.h"

namespace fastpaths {
namespace {

// A row of the history covers a whole second, so the first row can have events from before the reset.
void remove_what_precedes(Timestamp reset_at, HistoryData& data) {
  const auto starts_earlier = [&](const RowTime& row) { return row.start() < reset_at; };
  data.samples.remove_samples_if(starts_earlier);
  data.counters.remove_samples_if([&](const Series<CounterGroup>::Sample& sample) {
    return data.counters.group_of(sample).counter == kStandbyWaitMs && starts_earlier(sample);
  });
  data.blame.remove_samples_if([&](const Series<BlameGroup>::Sample& sample) {
    return static_cast<Timestamp>(sample.values[kBlameSeenAt]) < reset_at;
  });
  data.errors.remove_samples_if([&](const Series<ErrorGroup>::Sample& sample) {
    return static_cast<Timestamp>(sample.values[kLastErrorAt]) < reset_at;
  });
  data.limits.remove_samples_if([&](const Series<LimitGroup>::Sample& sample) {
    return static_cast<Timestamp>(sample.values[kLimitSeenAt]) < reset_at;
  });
  data.plans.remove_samples_if([&](const Series<PlanGroup>::Sample& sample) {
    return static_cast<Timestamp>(sample.values[kPlanLastSeen]) < reset_at;
  });
  // The totals of the ended sessions are those since the reset, and their row starts in the reset's second.
  data.clients.remove_samples_if([&](const Series<ClientGroup>::Sample& sample) {
    return starts_earlier(sample) && sample.values[kEndedSessions] == 0;
  });
}

TempSet<int32_t> read_blocking_pids(const Board& board) {
  TempSet<int32_t> pids;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const Wait wait = board.backend_entry(proc_number).wait.get();
    BlockerReport report;
    if (wait.kind != kNoWait && load_blocker_report(board, proc_number, wait, report))
      pids.insert(report.pids.begin(), report.pids.begin() + report.listed_count());
  }
  return pids;
}

}  // namespace

Timestamp start_of_needed_events(const HistoryData& data) {
  Timestamp start = data.window.since;
  for (const PlanGroup& group : data.plans.groups) {
    if (group.change.changed_at != 0) start = std::min(start, group.change.changed_at - kEventLookback);
  }
  return start;
}

void use_events_of(const HistoryData& more, HistoryData& data) {
  data.events = more.events;
  data.events_since = more.events_since;
  data.lacks_events = more.lacks_events;
  for (const auto& [key, record] : more.texts) data.add_text(record);
}

AdviceInput read_live_advice_input(const Board& board, const LiveAdviceRequest& request) {
  const Timestamp reset_at = board.global_state().stats_reset.get();
  const bool starts_at_reset = request.starts_at_reset && request.window.since <= reset_at;
  Window window = request.window;
  if (starts_at_reset) window.since = reset_at;

  AdviceInput input;
  input.data = read_live_history(board, window, request.now, request.hidden_texts);
  if (starts_at_reset) remove_what_precedes(reset_at, input.data);
  const Window event_window{start_of_needed_events(input.data), window.until};
  if (event_window.since < window.since) {
    const HistorySnapshot events(board, {event_window, block_type_mask({kEventBlock})},
                                 temporary_snapshot_allocator());
    use_events_of(decode_history(events, event_window, request.hidden_texts), input.data);
  }
  if (window.until < request.now) return input;

  RunningServer& running = input.running.emplace();
  running.now = request.now;
  running.lock_settings = board.header().lock_settings;
  running.lock_tap_works = board.lock_tap_works();
  running.is_collector_running = board.collector_is_fresh(request.now);
  if (running.is_collector_running) running.blocking_pids = read_blocking_pids(board);
  if (request.reads_page_tables) running.page_tables = read_page_table_cost(board, window.since);
  return input;
}

}  // namespace fastpaths
