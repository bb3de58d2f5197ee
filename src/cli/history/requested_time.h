// The time that a user has asked about, held against what is kept.
#pragma once

#include "cli/source/history_source.h"

namespace fastpaths {

// Throws, with the range that is kept, if it is unreadable, ambiguous, outside that range or in a gap. A time
// just after the last sample before a crash or a stop gives the moment of that sample.
struct ResolvedTime {
  Timestamp time;
  std::vector<std::string> warnings;
};
ResolvedTime resolve_time(const HistorySource& source, const std::string& text);

// Either may be empty: by default it is the last 15 minutes. It is cut to what is kept, and zeroed if that is
// nothing. Throws likewise, unless some of it is kept.
struct ResolvedWindow {
  Window window;
  std::vector<std::string> warnings;
};
ResolvedWindow resolve_window(const HistorySource& source, const std::string& since,
                              const std::string& until);

// With the zone.
std::string describe_window(Window window);

}  // namespace fastpaths
