// Makes text safe for a terminal, and writes it to stdout and stderr.
#include "cli/text/output.h"

#include <algorithm>
#include <cstring>
#include <sstream>

#include "platform/tool.h"

namespace fastpaths {
namespace {

constexpr size_t kDefaultTerminalWidth = 80;

size_t count_leading_printable_ascii(std::string_view bytes) {
  const auto is_printable_ascii = [](char byte) { return byte >= ' ' && byte <= '~'; };
  return std::find_if_not(bytes.begin(), bytes.end(), is_printable_ascii) - bytes.begin();
}

}  // namespace

bool is_control_character(char32_t character) {
  const auto is_between = [=](char32_t first, char32_t last) {
    return character >= first && character <= last;
  };
  return character < ' ' ||             // the ASCII controls
         is_between(0x7f, 0x9f) ||      // DEL and the C1 controls
         character == 0x61c ||          // ARABIC LETTER MARK
         is_between(0x200e, 0x200f) ||  // LEFT-TO-RIGHT MARK and RIGHT-TO-LEFT MARK
         is_between(0x2028, 0x2029) ||  // LINE SEPARATOR and PARAGRAPH SEPARATOR
         is_between(0x202a, 0x202e) ||  // the directional embeddings and overrides
         is_between(0x2066, 0x2069);    // the directional isolates
}

PrintableText to_printable(std::string_view bytes, size_t max_width) {
  // Most text is printable ASCII, which can be copied without decoding it.
  const size_t ascii_length = std::min(count_leading_printable_ascii(bytes), max_width);
  PrintableText result{std::string(bytes.substr(0, ascii_length)), ascii_length};
  bytes.remove_prefix(ascii_length);

  while (!bytes.empty()) {
    const platform::Character character = platform::first_character(bytes);
    const bool is_printable = character.width >= 0 && !is_control_character(character.code);
    const size_t width = is_printable ? character.width : 1;
    if (result.width + width > max_width) break;
    result.text += is_printable ? bytes.substr(0, character.bytes) : "?";
    result.width += width;
    bytes.remove_prefix(character.bytes);
  }
  return result;
}

std::vector<std::string> split_lines(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

size_t screen_width() {
  if (const char* columns = getenv("COLUMNS")) {
    const long width = strtol(columns, nullptr, /*base=*/10);
    if (width > 0) return width;
  }
  if (!platform::output_is_terminal()) return kUnlimitedWidth;
  return platform::terminal_width().value_or(kDefaultTerminalWidth);
}

void print(std::string_view text) {
  if (fwrite(text.data(), 1, text.size(), stdout) != text.size() || fflush(stdout) != 0)
    throw Failure("cannot write the output: {}", strerror(errno));
}

void print_warning(std::string_view message) {
  fprintf(stderr, "pg_fastps: %s\n", to_printable(message).text.c_str());
}

}  // namespace fastpaths
