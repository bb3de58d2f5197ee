// Counts and filters processes by state, for --metrics and --watch. The states are those of
// classify_process(), adapted to the labels of the metric pg_fastpaths_processes.
#pragma once

#include "cli/source/process_row.h"
#include "titles/process_state.h"

namespace fastpaths {

enum ReportedState : size_t {
  kActiveClient,
  kWaitingClient,  // blocked on a heavyweight lock
  kIdleInTransactionClient,
  kIdleInAbortedTransactionClient,
  kIdleClient,
  kUnknownClient,      // its process title is not known
  kBackgroundProcess,  // any process that is not a client backend, whatever it is doing
  kReportedStateCount  // the number of states
};

// The values of the metric's label "state".
constexpr std::array<std::string_view, kReportedStateCount> kReportedStateNames{
    "active", "waiting", "idle_in_transaction", "idle_in_transaction_aborted",
    "idle",   "unknown", "background"};

inline ProcessState classify_row(const ProcessRow& row) {
  ProcessActivity process{};
  process.is_client_backend = row.backend_type == kClientBackend;
  process.title = row.activity;
  process.is_in_transaction = row.transaction_start != 0;
  process.wait_kind = row.wait_kind;
  process.wait_event_type = row.wait_event_type;
  process.wait_event = row.wait_event;
  return classify_process(process);
}

inline ReportedState reported_state(const ProcessRow& row) {
  if (row.backend_type != kClientBackend) return kBackgroundProcess;
  const ProcessState state = classify_row(row);
  if (state == ProcessState::kWaiting) return kWaitingClient;
  if (row.activity.empty()) return kUnknownClient;
  if (state == ProcessState::kIdle) return kIdleClient;
  if (state == ProcessState::kActive) return kActiveClient;

  if (row.activity == kIdleInTransaction) return kIdleInTransactionClient;
  if (row.activity == kIdleInAbortedTransaction) return kIdleInAbortedTransactionClient;
  // The title says "idle in transaction", but the server has appended a suffix such as "waiting for
  // 0/3000060". So the backend is not really idle.
  return kActiveClient;
}

// The number of processes in each ReportedState.
using StateCounts = std::array<size_t, kReportedStateCount>;

inline StateCounts count_by_state(const std::vector<ProcessRow>& rows) {
  StateCounts counts{};
  for (const ProcessRow& row : rows) ++counts[reported_state(row)];
  return counts;
}

// Whether the process has a wait event that delays its work, such as Lock:relation. Sleeping until there is
// more work, as in Activity:CheckpointerMain, is not a delay. The "waits:" line of --watch counts these
// processes.
inline bool is_delayed_by_wait_event(const ProcessRow& row) {
  if (row.is_blocked()) return true;
  if (row.wait_event.empty() || row.wait_event_type == "Activity") return false;
  const ReportedState state = reported_state(row);
  if (state == kBackgroundProcess) return !is_background_sleep(row.wait_event_type);
  // ClientRead is a delay only in the middle of a statement, such as COPY FROM STDIN.
  return row.wait_event != "ClientRead" || state == kActiveClient;
}

// Whether the process has nothing to do and blocks no other process. The "i" key of --watch hides these.
inline bool is_idle_and_harmless(const ProcessRow& row) {
  if (is_delayed_by_wait_event(row) || row.blocked_count.value_or(0) != 0) return false;
  return reported_state(row) == kIdleClient || classify_row(row) == ProcessState::kBackgroundIdle;
}

}  // namespace fastpaths
