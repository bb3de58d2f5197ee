// Parses the values of command-line options: lists, numbers, durations and times.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include "board/records.h"

namespace fastpaths {

// Splits a list whose items are separated by commas or white space. Throws if it has no items.
std::vector<std::string> split_list(const std::string& list);

// Returns nullopt unless the whole text is a number that fits the type.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  const char* const text_end = text.data() + text.size();
  Number number{};
  const auto [number_end, error] = std::from_chars(text.data(), text_end, number);
  if (error != std::errc{} || number_end != text_end) return std::nullopt;
  return number;
}

struct ParsedDuration {
  std::optional<int64_t> micros;  // nullopt if the text was refused
  std::string error_detail = {};  // why it was refused; empty if the text is simply not a duration
};

// Parses a duration such as "15m", "1h30m" or "2 days".
ParsedDuration parse_duration(std::string_view text);

struct ParsedTime {
  // The points in time that the text can mean, oldest first. There are several if the text is ambiguous, and
  // none if it was refused.
  std::vector<Timestamp> instants;
  std::string error_detail = {};  // why it was refused; empty if the text is simply not a time
};

// Parses a time in any of the formats that docs/history.md lists. A relative time such as "-15m" counts from
// `now`. A time without a date or without a year, such as "03:12", means its occurrences from `earliest` to
// `latest`. If it has none in that range, it means its last occurrence before the range.
//
// The rest of a log line may follow the time, and is ignored. But if that rest could change the time, as "PM"
// would, the whole text is refused.
ParsedTime parse_time(std::string_view text, Timestamp now, Timestamp earliest, Timestamp latest);

}  // namespace fastpaths
