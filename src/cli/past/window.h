// The time that a user has asked about, held against what is kept.
#pragma once

#include "cli/source/source.h"

namespace fastpaths {

// Throws, with the range that is kept, if it is unreadable, ambiguous, outside that range or in a gap.
Timestamp resolve_moment(const Source& source, const std::string& text);

// Either may be empty: by default it is the last 15 minutes. It is cut to what is kept, and zeroed if that is
// nothing. Throws likewise, unless some of it is kept.
struct ResolvedWindow {
  Window window;
  std::string caveat;
};
ResolvedWindow resolve_window(const Source& source, const std::string& since, const std::string& until);

// With the zone.
std::string describe_window(Window window);

}  // namespace fastpaths
