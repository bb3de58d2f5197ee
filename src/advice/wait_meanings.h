// Explains wait events in a sentence or two.
#pragma once

#include <string_view>

namespace fastpaths {

struct WaitMeaning {
  const char* explanation;  // what the process is waiting for, and where to look

  // Every busy server spends much of its time in this wait, so only its delay for each transaction counts.
  bool is_routine = false;
};

WaitMeaning meaning_of_wait(std::string_view wait_event_type, std::string_view wait_event);

}  // namespace fastpaths
