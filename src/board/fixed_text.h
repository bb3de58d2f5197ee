// FixedText is a string of bounded length that can be stored in shared memory. This file also has Span and
// starts_with(), which replace std::span and std::string_view::starts_with() of C++20.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace fastpaths {

// The text is padded with NUL bytes, and has no terminator if it fills the array. view() never reads beyond
// the array, whatever the array contains. A text that is too long is truncated.
template <size_t Capacity>
struct FixedText {
  std::array<char, Capacity> bytes;

  static constexpr FixedText of(std::string_view text) {
    FixedText result{};
    for (size_t i = 0; i < std::min(text.size(), Capacity); ++i) result.bytes[i] = text[i];
    return result;
  }

  void assign(std::string_view text) {
    bytes = {};
    text.copy(bytes.data(), Capacity);
  }

  std::string_view view() const { return {bytes.data(), strnlen(bytes.data(), Capacity)}; }
  bool empty() const { return bytes[0] == '\0'; }
};

// A read-only view of consecutive array elements.
template <class T>
struct Span {
  const T* first = nullptr;
  const T* last = nullptr;  // one past the last element

  const T* begin() const { return first; }
  const T* end() const { return last; }
  bool empty() const { return first == last; }
  size_t size() const { return last - first; }
};

inline bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

}  // namespace fastpaths
