// One process, as the collector sees it in one round.
#pragma once

#include "board/past_records.h"

namespace fastpaths {

constexpr int64_t kRound = kMicrosPerSecond / 10;

enum class Doing { kNothing, kIdling, kIdlingInTransaction, kWorking };

struct Glimpse {
  const Owner& owner;  // of a process without a slot, only its pid and type
  const Wait& wait;
  Title title;  // zeroed if it publishes none
  Timestamp transaction_start;
  uint64_t query_id;
  uint32_t followers;

  Doing doing() const {
    const std::string_view type = wait.event_type.view();
    const std::string_view activity = title.activity.view();
    if (wait.kind != kNoWait) return Doing::kWorking;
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
