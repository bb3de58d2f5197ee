// See terminal.h.
#include "cli/text/output.h"

#include <algorithm>
#include <cstring>

#include "platform/tool.h"

namespace fastpaths {

bool is_control_character(char32_t character) {
  const auto within = [=](char32_t first, char32_t last) { return character >= first && character <= last; };
  return character < ' ' || within(0x7f, 0x9f) || character == 0x61c || within(0x200e, 0x200f) ||
         within(0x2028, 0x202e) || within(0x2066, 0x2069);
}

PrintableText to_printable(std::string_view bytes, size_t max_width) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  const size_t plain =
      std::min<size_t>(std::find_if_not(bytes.begin(), bytes.end(), is_plain) - bytes.begin(), max_width);
  PrintableText result{std::string(bytes.substr(0, plain)), plain};
  for (bytes.remove_prefix(plain); !bytes.empty();) {
    const platform::Character character = platform::first_character(bytes);
    const int width = is_control_character(character.code) ? -1 : character.width;
    if (result.width + std::abs(width) > max_width) break;
    result.text += width >= 0 ? bytes.substr(0, character.bytes) : "?";
    result.width += std::abs(width);
    bytes.remove_prefix(character.bytes);
  }
  return result;
}

size_t screen_width() {
  if (const char* columns = getenv("COLUMNS"))
    if (const long width = strtol(columns, nullptr, 10); width > 0) return width;
  return platform::output_is_terminal() ? platform::terminal_width().value_or(80) : kUnlimitedWidth;
}

void print(std::string_view text) {
  if (fwrite(text.data(), 1, text.size(), stdout) != text.size() || fflush(stdout) != 0)
    throw Failure("cannot write the output: {}", strerror(errno));
}

void print_warning(std::string_view message) {
  fprintf(stderr, "pg_fastps: %s\n", to_printable(message).text.c_str());
}

}  // namespace fastpaths
