// Everything that pg_fastps sends to its user: output, warnings, errors and the exit status. Text from a
// server is made printable first, so that it cannot control the terminal.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace fastpaths {

constexpr size_t kUnlimitedWidth = SIZE_MAX;

struct PrintableText {
  std::string text;
  size_t width = 0;  // in cells of the screen
};

// Whether a character acts on a terminal, breaks a line, or changes the direction of the text around it.
bool is_control_character(char32_t character);

// Controls and, as in ps, whatever else the locale cannot print become question marks. What exceeds
// `max_width` is cut off.
PrintableText to_printable(std::string_view bytes, size_t max_width = kUnlimitedWidth);

// The width that ps would assume: $COLUMNS, else the terminal's, else kUnlimitedWidth.
size_t screen_width();

void print(std::string_view text);
void print_warning(std::string_view message);

enum ExitStatus : int { kSuccess = 0, kNothingMatched = 1, kFailure = 2 };

// Ends the program with kFailure. The message names the cause.
class Failure : public std::runtime_error {
 public:
  template <class... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}

  std::vector<std::string> reasons;  // printed before the message, each on its own line
};

template <class AnyFailure>
AnyFailure with_reasons(AnyFailure failure, const std::vector<std::string>& reasons) {
  failure.reasons = reasons;
  return failure;
}

}  // namespace fastpaths
