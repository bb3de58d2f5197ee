// Reads the system clock, and formats timestamps and durations for display.
#pragma once

#include <string>

#include "board/records.h"

namespace fastpaths {

Timestamp current_time();

// Formats a time in the local time zone. `format` is as for strftime().
std::string format_in_local_zone(time_t unix_seconds, const char* format);

// Whether the time is between the years 1970 and 3000, with a margin at both ends. Windows has no local time
// outside those years.
bool can_format_as_local_time(int64_t unix_seconds);

// Returns local time with its offset from UTC, such as "2026-03-01 03:12:45 +0100".
std::string format_zoned_time(Timestamp time);

// Returns ISO 8601 in UTC, such as "2026-03-01T02:12:45.678901Z".
std::string format_iso_time(Timestamp time);

// Returns local time, such as "2026-03-01 03:12:45.678", or "-" if the time is unknown.
std::string format_local_time(Timestamp time);

// Returns [[DD-]HH:]MM:SS, which is how ps shows elapsed time.
std::string format_elapsed(int64_t seconds, bool always_hours = false);

}  // namespace fastpaths
