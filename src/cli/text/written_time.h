// Splits the text of an absolute time into its fields, for parse_time(). The text may be a whole log line
// that begins with a time, so that a user can paste one.
#pragma once

#include <date/date.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace fastpaths {

using Microseconds = std::chrono::microseconds;

// The fields of a time as the user wrote it. A field that was left out is nullopt.
struct WrittenTime {
  std::optional<date::weekday> weekday;
  std::optional<date::year> year;
  std::optional<date::month_day> month_and_day;
  Microseconds time_of_day{};  // midnight if only a date was written

  std::optional<Microseconds> utc_offset;  // zero if the zone is a name for UTC
  std::string zone_name;                   // such as "CEST"; empty if no name was written
};

// `text` must be in upper case. Returns nullopt if it is refused, and then sets `error_detail` if there is a
// more specific reason than that the text is not a time.
std::optional<WrittenTime> parse_written_time(std::string_view text, std::string& error_detail);

// Parses a Unix time in seconds, milliseconds, microseconds or nanoseconds. The number of digits determines
// the unit. `text` must be in upper case.
std::optional<Microseconds> parse_unix_time(std::string_view text);

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

}  // namespace fastpaths
