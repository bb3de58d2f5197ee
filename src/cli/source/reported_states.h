// Processes by what they are doing.
#pragma once

#include "cli/source/process_row.h"

namespace fastpaths {

// The states of client backends, and one for all other processes.
enum State : size_t {
  kRunning,
  kBlocked,
  kInTransaction,
  kInAborted,
  kResting,
  kUntracked,
  kBackground,
  kStates
};

constexpr std::array<std::string_view, kStates> kStateNames{
    "active", "waiting", "idle_in_transaction", "idle_in_transaction_aborted",
    "idle",   "unknown", "background"};

inline State state_of(const Row& row) {
  if (row.backend_type != kClientBackend) return kBackground;
  if (row.wait_kind == kLockWait) return kBlocked;
  if (row.activity.empty()) return kUntracked;
  if (row.activity == kIdleInTransaction) return kInTransaction;
  if (row.activity == kAborted) return kInAborted;
  return row.activity == kIdle ? kResting : kRunning;
}

// It waits in the midst of its work, and not for more to do.
inline bool is_delayed(const Row& row) {
  if (row.is_blocked()) return true;
  if (row.wait_event.empty() || row.wait_event_type == "Activity") return false;
  // Workers sleep under their extension's name, and WAL senders between records.
  if (state_of(row) == kBackground)
    return row.wait_event_type != "Extension" && row.wait_event_type != "Client" &&
           row.wait_event_type != "Timeout";
  return row.wait_event != "ClientRead" || state_of(row) == kRunning;
}

// It has nothing to do, and is in nobody's way.
inline bool is_at_rest(const Row& row) {
  if (is_delayed(row) || row.blocks.value_or(0) != 0) return false;
  return state_of(row) == kResting ||
         (state_of(row) == kBackground && row.transaction_start == 0 && !row.wait_event.empty());
}

}  // namespace fastpaths
