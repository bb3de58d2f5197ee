// Writing to a terminal or a pipe, such that users' text stays text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fastpaths {

constexpr size_t kUnlimited = SIZE_MAX;

struct Printable {
  std::string text;
  size_t width = 0;  // in cells of the screen
};

// Whether a character acts on a terminal, breaks a line, or changes the direction of the text around it.
bool is_control(char32_t character);

// Controls and, as in ps, whatever else the locale cannot print become question marks. What exceeds
// `max_width` is cut off.
Printable printable(std::string_view bytes, size_t max_width = kUnlimited);

// The width that ps would assume: $COLUMNS, else the terminal's, else kUnlimited.
size_t screen_width();

void print(std::string_view text);
void print_warning(std::string_view message);

}  // namespace fastpaths
