// Classifies a server process by what it is doing. Our stored samples, pg_fastps --watch and pg_fastps
// --metrics all use these definitions, so that their counts agree.
#pragma once

#include "board/records.h"

namespace fastpaths {

// What the classification is based on. A text is empty if it is not known.
struct ProcessActivity {
  bool is_client_backend;
  std::string_view title;  // the changing part of the process title, such as "SELECT" or "idle"
  bool is_in_transaction;
  WaitKind wait_kind;
  std::string_view wait_event_type;
  std::string_view wait_event;
};

enum class ProcessState {
  kActive,   // working, with or without a wait event
  kWaiting,  // blocked on a heavyweight lock, which is when the server appends "waiting" to a process title
  kIdleInTransaction,
  kIdle,
  kBackgroundIdle,  // a process other than a client backend that sleeps until there is more work
};

inline bool is_working(ProcessState state) {
  return state == ProcessState::kActive || state == ProcessState::kWaiting;
}

// The wait event types under which background processes sleep between jobs. Auxiliary processes use Activity
// or Timeout, background workers use Extension, and WAL senders use Client.
inline bool is_background_sleep(std::string_view wait_event_type) {
  return wait_event_type == "Activity" || wait_event_type == "Timeout" || wait_event_type == "Extension" ||
         wait_event_type == "Client";
}

inline ProcessState classify_process(const ProcessActivity& process) {
  if (process.wait_kind == kLockWait) return ProcessState::kWaiting;
  // A wait for a buffer pin or for a recovery conflict counts as work, because kWaiting means a lock.
  if (process.wait_kind != kNoWait) return ProcessState::kActive;

  if (!process.is_client_backend) {
    const bool is_asleep = !process.is_in_transaction && is_background_sleep(process.wait_event_type);
    return is_asleep ? ProcessState::kBackgroundIdle : ProcessState::kActive;
  }

  // With pg_fastpaths.track_titles off, only the wait event shows whether a client backend is idle.
  if (process.title.empty()) {
    if (process.wait_event != "ClientRead") return ProcessState::kActive;
    return process.is_in_transaction ? ProcessState::kIdleInTransaction : ProcessState::kIdle;
  }

  if (process.title == kIdle) return ProcessState::kIdle;
  if (starts_with(process.title, kIdleInTransaction)) return ProcessState::kIdleInTransaction;
  return ProcessState::kActive;
}

}  // namespace fastpaths
