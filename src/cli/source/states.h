// Processes by what they are doing.
#pragma once

#include "cli/source/row.h"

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
  if (row.waits_for_lock) return kBlocked;
  if (row.activity.empty()) return kUntracked;
  if (row.activity == kIdleInTransaction) return kInTransaction;
  if (row.activity == kAborted) return kInAborted;
  return row.activity == kIdle ? kResting : kRunning;
}

}  // namespace fastpaths
