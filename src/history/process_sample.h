// One process, as the collector sees it in one round.
#pragma once

#include "board/history_records.h"

namespace fastpaths {

constexpr int64_t kCycleTime = kMicrosPerSecond / 10;

enum class Doing { kNothing, kIdling, kIdlingInTransaction, kWorking };

// Cheap enough for every idle process in every round.
inline bool awaits_client(const Wait& wait) {
  constexpr std::string_view kPrefix = "Client";  // ClientRead and ClientWrite
  return wait.kind == kNoWait && std::string_view(wait.event.bytes.data(), kPrefix.size()) == kPrefix;
}

struct ProcessSample {
  const BackendIdentity& owner;  // of a process without a slot, only its pid and type
  const Wait& wait;
  Title title;  // zeroed if it publishes none
  Timestamp transaction_start;
  uint64_t query_id;
  uint32_t blocked_count;
  bool was_awake = false;            // the last round saw this title too, and no wait for the client
  bool has_later_statement = false;  // the server has recorded one since the title; known only if unannounced

  // At work under an idle title, as for a Describe message, a fast-path call that takes no lock, or its exit.
  // One look would not tell, since every message begins and ends with a moment of that.
  bool is_unannounced() const {
    return starts_with(title.activity.view(), kIdle) && owner.backend_type.view() == kClientBackend &&
           (wait.kind != kNoWait || (was_awake && !awaits_client(wait)));
  }

  // The server's record keeps the last statement through work that has none.
  bool has_text() const {
    return is_unannounced() ? has_later_statement : title.activity.view() != kFunctionCall;
  }

  Doing doing() const {
    const std::string_view type = wait.event_type.view();
    const std::string_view activity = title.activity.view();
    if (wait.kind != kNoWait || is_unannounced()) return Doing::kWorking;
    if (owner.backend_type.view() != kClientBackend) {
      const bool sleeps = type == "Activity" || type == "Extension" || type == "Client" || type == "Timeout";
      return transaction_start != 0 || !sleeps ? Doing::kWorking : Doing::kNothing;
    }
    // Without titles, only the wait tells.
    if (activity.empty() ? wait.event.view() != "ClientRead" : !starts_with(activity, kIdle))
      return Doing::kWorking;
    return (activity.empty() ? transaction_start == 0 : activity == kIdle) ? Doing::kIdling
                                                                           : Doing::kIdlingInTransaction;
  }
};

}  // namespace fastpaths
