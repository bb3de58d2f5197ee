// See encoding.h.
#include "cli/text/encoding.h"

#include <algorithm>

#include "platform/tool.h"

namespace fastpaths {

std::string to_utf8(std::string text, std::string_view charset) {
  const bool is_ascii = std::all_of(text.begin(), text.end(), [](char c) { return (c & 0x80) == 0; });
  if (is_ascii || charset.empty() || charset == "UTF-8") return text;
  return platform::convert_to_utf8(std::move(text), charset);
}

std::string on_one_line(std::string_view text) {
  std::string line;
  for (size_t at = 0; (at = text.find_first_of("\t\n\r")) != std::string_view::npos;) {
    const std::string_view part = text.substr(0, at);
    line += part.substr(0, part.find_last_not_of(' ') + 1);
    text.remove_prefix(std::min(text.find_first_not_of(" \t\n\r", at), text.size()));
    if (!line.empty() && !text.empty()) line += ' ';
  }
  return line += text;
}

}  // namespace fastpaths
