// See encoding.h.
#include "cli/text/encoding.h"

#include <iconv.h>

#include <algorithm>

namespace fastpaths {

std::string to_utf8(std::string text, std::string_view charset) {
  const bool is_ascii = std::all_of(text.begin(), text.end(), [](char c) { return (c & 0x80) == 0; });
  if (is_ascii || charset.empty() || charset == "UTF-8") return text;
  iconv_t converter = iconv_open("UTF-8", std::string(charset).c_str());
  if (converter == reinterpret_cast<iconv_t>(-1)) return text;
  std::string converted(text.size() * 4, '\0');
  char* in = text.data();
  char* out = converted.data();
  size_t left = text.size();
  size_t room = converted.size();
  // It stops at a byte that has no character.
  for (; iconv(converter, &in, &left, &out, &room) == static_cast<size_t>(-1) && left > 0 && room > 0;
       ++in, --left, --room)
    *out++ = '?';
  iconv(converter, nullptr, nullptr, &out, &room);  // some hold a letter back, in case an accent follows
  iconv_close(converter);
  converted.resize(out - converted.data());
  return converted;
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
