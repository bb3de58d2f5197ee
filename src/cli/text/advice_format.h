// Provides a replacement for psprintf() outside the server. The advice rules build their texts with a
// printf-like function that their caller passes in (see advice/advice.h).
#pragma once

#include <array>
#include <cstdarg>
#include <cstdio>
#include <deque>

namespace fastpaths {

// The result is truncated to 2 kB, and stays valid until the program ends.
[[gnu::format(printf, 1, 2)]] inline char* format_advice_text(const char* pattern, ...) {
  static std::deque<std::array<char, 2048>> texts;
  auto& text = texts.emplace_back();
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(text.data(), text.size(), pattern, arguments);  // NOLINT(clang-analyzer-*alist*)
  va_end(arguments);
  return text.data();
}

}  // namespace fastpaths
