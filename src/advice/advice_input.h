// Defines the input of the advice: a window of the activity history and, for a server that is running, a few
// facts about the present.
#pragma once

#include "advice/page_table_advice.h"
#include "history/history_data.h"

namespace fastpaths {

struct RunningServer {
  Timestamp now;
  LockSettings lock_settings;
  bool lock_tap_works;  // the callbacks that count lock requests have passed their self-test
  bool is_collector_running;
  TempSet<int32_t> blocking_pids;  // the processes that block another one now, or that may do so
  std::optional<PageTableCost> page_tables;
};

struct AdviceInput {
  HistoryData data;
  std::optional<RunningServer> running;  // set only if the window reaches to the present
};

struct LiveAdviceRequest {
  Window window;
  Timestamp now;
  TextsToWipe hidden_texts;
  bool starts_at_reset;    // leave out whatever happened before the last statistics reset or restart
  bool reads_page_tables;  // the reader can see the server's processes, and may know about their memory
};

// An event this long before a change of plan may have caused it.
constexpr int64_t kEventLookback = 15 * 60 * kMicrosPerSecond;

// Returns the time from which the advice on this data needs the events.
Timestamp start_of_needed_events(const HistoryData& data);

// Replaces the events of `data` with those of `more`, which has a wider window.
void use_events_of(const HistoryData& more, HistoryData& data);

AdviceInput read_live_advice_input(const Board& board, const LiveAdviceRequest& request);

}  // namespace fastpaths
