// The server's timestamps, and durations, for people to read.
#pragma once

#include <string>

#include "board/records.h"

namespace fastpaths {

Timestamp current_time();

// Local time by strftime.
std::string format_time(time_t unix_seconds, const char* format);

// Windows knows local time only from 1970 to 3000.
bool can_format_as_local_time(int64_t unix_seconds);

// Local time with its offset, to the second.
std::string format_zoned_time(Timestamp time);

// ISO 8601 in UTC, to the microsecond.
std::string format_iso_time(Timestamp time);

// Local time, to the millisecond. A dash if unknown.
std::string format_local_time(Timestamp time);

// [[DD-]HH:]MM:SS, as ps shows elapsed time.
std::string format_elapsed(int64_t seconds, bool always_hours = false);

}  // namespace fastpaths
