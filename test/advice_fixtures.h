// What the tests of the advice share.
#pragma once

#include <gtest/gtest.h>

#include <cstdarg>
#include <deque>

#include "model/evidence.h"

namespace fastpaths {

[[gnu::format(printf, 1, 2)]] inline char* format(const char* pattern, ...) {
  static std::deque<std::array<char, 2048>> texts;
  auto& text = texts.emplace_back();
  va_list arguments;
  va_start(arguments, pattern);
  vsnprintf(text.data(), text.size(), pattern, arguments);  // NOLINT(clang-analyzer-*alist*)
  va_end(arguments);
  return text.data();
}

inline testing::AssertionResult says(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos ? testing::AssertionSuccess()
                                              : testing::AssertionFailure() << text;
}

}  // namespace fastpaths
