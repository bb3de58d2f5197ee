// Tells apart statements that have no id, as one that waits for its first lock has not.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace fastpaths {

// The length of the comment that `text` begins with, or zero.
inline size_t comment_length(std::string_view text) {
  if (text.substr(0, 2) == "--") return std::min(text.find('\n'), text.size());
  size_t at = 0;
  for (int depth = 0; at < text.size() && (depth > 0 || (at == 0 && text.substr(0, 2) == "/*"));) {
    const std::string_view pair = text.substr(at, 2);
    const int step = pair == "/*" ? 1 : pair == "*/" ? -1 : 0;
    depth += step;
    at += step != 0 ? 2 : 1;
  }
  return at;
}

// The same whatever the comments, numbers and plain strings. From a string whose end takes a lexer to find,
// all counts: two rows for one statement do less harm than one for two. Not zero.
inline uint64_t hash_shape(std::string_view text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  uint64_t hash = 1;
  for (bool is_in_name = false; !text.empty();) {
    const char first = text[0];
    size_t length = comment_length(text);
    bool counts = length == 0;
    if (first == '\'' || first == '"') {
      length = std::min(text.find(first, 1), text.size() - 1) + 1;
      counts = first == '"';
      if (!counts && text.substr(0, length).find('\\') != std::string_view::npos) {
        length = text.size();
        counts = true;
      }
    } else if (first == '$' && !is_in_name && text.size() > 1 && !is_digit(text[1])) {
      length = text.size();
    } else if (counts) {
      length = 1;
      counts = is_in_name || !is_digit(first);
    }
    if (counts)
      for (const char c : text.substr(0, length))
        hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
    is_in_name = counts && (is_digit(first) || first == '_' || (first & 0x80) != 0 ||
                            ((first | 0x20) >= 'a' && (first | 0x20) <= 'z'));
    text.remove_prefix(length);
  }
  return hash | 1;
}

}  // namespace fastpaths
