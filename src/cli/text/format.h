// The Format of model/advice.h, where there is no psprintf.
#pragma once

#include <array>
#include <cstdarg>
#include <cstdio>
#include <deque>

namespace fastpaths {

// Its results last until the program ends, and are cut at 2 kB.
[[gnu::format(printf, 1, 2)]] inline char* format(const char* pattern, ...) {
  static std::deque<std::array<char, 2048>> texts;
  auto& text = texts.emplace_back();
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(text.data(), text.size(), pattern, arguments);  // NOLINT(clang-analyzer-*alist*)
  va_end(arguments);
  return text.data();
}

}  // namespace fastpaths
