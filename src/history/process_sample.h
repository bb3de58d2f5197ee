// What the collector reads about one process in one cycle. The collector is our background worker that
// samples all processes ten times a second. A "title" is a process title such as "SELECT" or "idle", which a
// client backend publishes in our shared memory.
#pragma once

#include "titles/process_state.h"

namespace fastpaths {

// The time from one collector cycle to the next, in microseconds.
constexpr int64_t kCycleTime = kMicrosPerSecond / 10;

// Whether the wait event is ClientRead or ClientWrite. This runs for every idle process in every cycle, so it
// compares only a prefix. A wait for the client has the kind kNoWait, because `kind` only says whether
// another server process blocks this one.
inline bool is_waiting_for_client(const Wait& wait) {
  constexpr std::string_view kPrefix = "Client";
  return wait.kind == kNoWait && std::string_view(wait.event.bytes.data(), kPrefix.size()) == kPrefix;
}

struct ProcessSample {
  const BackendIdentity& identity;  // for an auxiliary process, only the pid and the backend type are set
  const Wait& wait;
  Title title{};                    // zeroed if the process publishes no titles
  Timestamp transaction_start = 0;  // zero outside a transaction
  uint64_t query_id = 0;
  uint32_t blocked_count = 0;  // how many processes this one blocks, directly or indirectly

  // In the previous cycle the process had the same title, and was "busy": not waiting for its client.
  bool was_busy_in_previous_cycle = false;

  // A query message from the client has arrived since the title was published. This is set only if
  // is_busy_despite_idle_title().
  bool got_query_since_title = false;

  bool has_title() const { return !title.activity.empty(); }
  bool is_client_backend() const { return identity.backend_type.view() == kClientBackend; }

  // Whether the backend is working although its title says "idle". That happens during a Describe message,
  // during a function call message that takes no lock, and while the backend drops its temporary tables at
  // exit.
  bool is_busy_despite_idle_title() const {
    if (!starts_with(title.activity.view(), kIdle) || !is_client_backend()) return false;
    const bool is_blocked = wait.kind != kNoWait;
    if (is_blocked) return true;
    // The title still says "idle" just after any message arrives, and already says "idle" just before the
    // backend waits again. So two busy samples in a row are required.
    return was_busy_in_previous_cycle && !is_waiting_for_client(wait);
  }

  // Whether pg_stat_activity.query belongs to what the process is doing. During a function call message or an
  // exit, the server still shows the previous statement there.
  bool has_statement() const {
    if (is_busy_despite_idle_title()) return got_query_since_title;
    return title.activity.view() != kFunctionCallActivity;
  }

  ProcessState state() const {
    ProcessActivity activity{};
    activity.is_client_backend = is_client_backend();
    activity.title = is_busy_despite_idle_title() ? kActive : title.activity.view();
    activity.is_in_transaction = transaction_start != 0;
    activity.wait_kind = static_cast<WaitKind>(wait.kind);
    activity.wait_event_type = wait.event_type.view();
    activity.wait_event = wait.event.view();
    return classify_process(activity);
  }
};

}  // namespace fastpaths
