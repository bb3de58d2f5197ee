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

AdviceInput read_live_advice_input(const Board& board, const LiveAdviceRequest& request);

}  // namespace fastpaths
