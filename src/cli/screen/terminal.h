// Draws lines of text on the terminal and reads keys. This is the only part of pg_fastps that uses curses.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fastpaths {

enum class LineStyle { kNormal, kBold, kQuiet, kBar, kSelected, kCaution, kAlarm };

struct ScreenLine {
  std::string text;  // may have any bytes, and any length
  LineStyle style = LineStyle::kNormal;
};
using ScreenLines = std::vector<ScreenLine>;

// A key is one byte of a character, or one of these.
enum SpecialKey : int {
  kEscapeKey = 256,
  kEnterKey,
  kBackspaceKey,
  kUpKey,
  kDownKey,
  kLeftKey,
  kRightKey,
  kPageUpKey,
  kPageDownKey,
  kHomeKey,
  kEndKey,
  kOtherKey,
};

class Terminal {
 public:
  // The constructor puts the terminal into curses mode, and the destructor restores it.
  Terminal();
  ~Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  size_t width() const;
  size_t height() const;

  // Does not wait. A change of the terminal's size is noticed here, but is not a key.
  std::optional<int> read_key();

  // The first line goes to the top. Lines beyond the terminal's height are left out.
  void draw(const ScreenLines& lines);

 private:
  bool has_keyboard_;
  bool has_colors_ = false;
};

}  // namespace fastpaths
