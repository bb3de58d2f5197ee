// Times and durations as people write them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "board/records.h"

namespace fastpaths {

// In microseconds: "15m", "1h30m", "2 days". Empty if it is none.
std::optional<int64_t> read_duration(std::string_view text);

// The instants that a text can mean, oldest first: none if it is unreadable, and several if it is ambiguous.
//
// It may be ISO 8601, the beginning of a line of the server's log, "-15m", "15 min ago" or "now". A time of
// day means each such time from `first` to `last` or, if there is none, the latest before `last`.
struct TimeReading {
  std::vector<Timestamp> instants;
  std::string trouble;  // why there is none, if more can be said than that
};
TimeReading read_time(std::string_view given, Timestamp now, Timestamp first, Timestamp last);

}  // namespace fastpaths
