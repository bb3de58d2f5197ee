// The lists and numbers inside ps's arguments.
#pragma once

#include <boost/algorithm/string/split.hpp>
#include <charconv>
#include <optional>
#include <vector>

#include "cli/text/failure.h"

namespace fastpaths {

// Items are separated by commas or blanks.
inline std::vector<std::string> split_list(const std::string& list) {
  std::vector<std::string> items;
  boost::split(items, list, [](char c) { return c == ',' || c == ' ' || c == '\t' || c == '\n'; });
  items.erase(std::remove(items.begin(), items.end(), ""), items.end());
  if (items.empty()) throw Failure("empty list \"{}\"", list);
  return items;
}

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace fastpaths
