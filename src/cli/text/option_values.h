// Parses the values of command-line options: lists, numbers, durations and times.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include "board/records.h"

namespace fastpaths {

struct ParsedDuration {
  std::optional<int64_t> micros;
  std::string error_detail = {};  // why there are none, if more can be said than that
};

// "15m", "1h30m" or "2 days".
ParsedDuration parse_duration(std::string_view text);

// The instants that a text can mean, oldest first: none if it is unreadable, and several if it is ambiguous.
struct ParsedTime {
  std::vector<Timestamp> instants;
  std::string error_detail = {};  // why there is none, if more can be said than that
};

// docs/history.md lists the spellings. A time without a day, or without a year, means each such time from
// `first` to `last` or, if there is none, the latest before `last`.
//
// No part of the text that could change its meaning is ever ignored. The text is refused instead.
ParsedTime parse_time(std::string_view given, Timestamp now, Timestamp first, Timestamp last);

// Items are separated by commas or blanks.
std::vector<std::string> split_list(const std::string& list);

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace fastpaths
