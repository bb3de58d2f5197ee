// Interprets the values of --at, --since and --until, and checks them against the period that the activity
// history (the server's samples of earlier activity) covers. Every error message about such a value also
// gives that period.
#pragma once

#include "cli/source/history_source.h"

namespace fastpaths {

struct ResolvedTime {
  Timestamp time;
  std::vector<std::string> warnings;
};

// Interprets the value of --at. Throws if the time is unreadable, ambiguous, outside the history, or in a gap
// in which nothing was sampled. If sampling stopped up to three seconds before that time, as at a crash or a
// shutdown, the result is the time of the last sample, with a warning.
ResolvedTime resolve_time(const HistorySource& source, const std::string& text);

struct ResolvedWindow {
  Window window;
  std::vector<std::string> warnings;
};

// Interprets --since and --until, and clips the window to the history. An empty `until` means the last
// sample, and an empty `since` means 15 minutes before `until`. Throws if a time is unreadable or ambiguous,
// or if no part of the window is in the history. If neither option is given and the history is empty, the
// result is a zeroed window with a warning.
ResolvedWindow resolve_window(const HistorySource& source, const std::string& since,
                              const std::string& until);

// Returns "from ... to ...", in local time with its offset from UTC.
std::string describe_window(Window window);

}  // namespace fastpaths
