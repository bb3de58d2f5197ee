// Text of a bounded length that can live in shared memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace fastpaths {

// Padded with NULs, and not terminated when full, so no content can make a reader run off its end.
template <size_t Capacity>
struct FixedText {
  std::array<char, Capacity> bytes;

  static constexpr FixedText of(std::string_view text) {
    FixedText made{};
    for (size_t i = 0; i < std::min(text.size(), Capacity); ++i) made.bytes[i] = text[i];
    return made;
  }

  void assign(std::string_view text) {
    bytes = {};
    text.copy(bytes.data(), Capacity);
  }

  std::string_view view() const { return {bytes.data(), strnlen(bytes.data(), Capacity)}; }
  bool empty() const { return bytes[0] == '\0'; }
};

// Elements that somebody else owns.
template <class T>
struct Span {
  const T* first = nullptr;
  const T* last = nullptr;

  const T* begin() const { return first; }
  const T* end() const { return last; }
  bool empty() const { return first == last; }
  size_t size() const { return last - first; }
};

inline bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

}  // namespace fastpaths
