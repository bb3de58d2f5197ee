// Declares how pg_fastps reports to its user: output, warnings, errors and the exit status. Text from a
// server must go through to_printable() first, so that it cannot control the terminal.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace fastpaths {

constexpr size_t kUnlimitedWidth = SIZE_MAX;

struct PrintableText {
  std::string text;
  size_t width = 0;  // in terminal columns
};

// Whether a character controls a terminal, breaks a line, or changes the direction of the text around it.
bool is_control_character(char32_t character);

// Replaces control characters, and any others that the locale cannot print, with question marks, as ps does.
// The result is truncated to `max_width` terminal columns.
PrintableText to_printable(std::string_view bytes, size_t max_width = kUnlimitedWidth);

// Returns the lines of a text, without their newlines.
std::vector<std::string> split_lines(const std::string& text);

// The width that ps would use: $COLUMNS if it is set, or else the width of the terminal. Output that does not
// go to a terminal has kUnlimitedWidth.
size_t screen_width();

// Writes the text to stdout unchanged. Throws if it cannot be written.
void print(std::string_view text);

// Writes one line to stderr, which begins with the program's name. The message is made printable here.
void print_warning(std::string_view message);

enum ExitStatus : int { kSuccess = 0, kNothingMatched = 1, kFailure = 2 };

// An error with a message for the user. If it reaches main(), the program prints it and exits with kFailure.
class Failure : public std::runtime_error {
 public:
  template <class... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}

  std::vector<std::string> reasons;  // printed before the message, each on its own line
};

// Returns the failure with its `reasons` set. This is a template so that a subclass of Failure keeps its
// type.
template <class AnyFailure>
AnyFailure with_reasons(AnyFailure failure, const std::vector<std::string>& reasons) {
  failure.reasons = reasons;
  return failure;
}

}  // namespace fastpaths
