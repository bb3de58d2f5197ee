// Implements Terminal with curses.
#include "cli/screen/terminal.h"

#include "cli/text/output.h"
#include "platform/tool.h"

// The macros of curses have names such as move and erase, which the standard library also uses.
#define NCURSES_NOMACROS
#include <curses.h>

namespace fastpaths {
namespace {

// How long curses waits after an Escape, to see whether it begins the sequence of another key.
constexpr int kEscapeDelayMs = 25;

// The numbers of our color pairs.
constexpr short kYellowPair = 1;
constexpr short kRedPair = 2;

int translate_key(int key) {
  constexpr int kEscapeCharacter = 27;
  constexpr int kDeleteCharacter = 127;
  switch (key) {
    case kEscapeCharacter: return kEscapeKey;
    case '\n':
    case '\r':
    case KEY_ENTER: return kEnterKey;
    case '\b':
    case kDeleteCharacter:
    case KEY_BACKSPACE: return kBackspaceKey;
    case KEY_UP: return kUpKey;
    case KEY_DOWN: return kDownKey;
    case KEY_LEFT: return kLeftKey;
    case KEY_RIGHT: return kRightKey;
    case KEY_PPAGE: return kPageUpKey;
    case KEY_NPAGE: return kPageDownKey;
    case KEY_HOME: return kHomeKey;
    case KEY_END: return kEndKey;
    default: return key >= ' ' && key <= 0xff ? key : kOtherKey;
  }
}

attr_t attributes_of(LineStyle style, bool has_colors) {
  switch (style) {
    case LineStyle::kNormal: break;
    case LineStyle::kBold: return A_BOLD;
    case LineStyle::kQuiet: return A_DIM;
    case LineStyle::kBar: return A_REVERSE;
    case LineStyle::kSelected: return A_BOLD | A_UNDERLINE;
    case LineStyle::kCaution: return has_colors ? COLOR_PAIR(kYellowPair) : A_NORMAL;
    case LineStyle::kAlarm: return has_colors ? A_BOLD | COLOR_PAIR(kRedPair) : A_BOLD;
  }
  return A_NORMAL;
}

}  // namespace

Terminal::Terminal() : has_keyboard_(platform::input_is_terminal()) {
  if (newterm(nullptr, stdout, stdin) == nullptr)
    throw Failure("cannot draw on this terminal: set TERM, or send the output through a pipe");
  cbreak();  // keys arrive without Enter
  set_escdelay(kEscapeDelayMs);
  noecho();
  curs_set(0);            // hides the cursor
  keypad(stdscr, true);   // special keys arrive as KEY_UP and so on
  nodelay(stdscr, true);  // wgetch() does not wait

  if (!has_colors() || getenv("NO_COLOR") != nullptr) return;
  constexpr short kDefaultBackground = -1;
  start_color();
  use_default_colors();
  init_pair(kYellowPair, COLOR_YELLOW, kDefaultBackground);
  init_pair(kRedPair, COLOR_RED, kDefaultBackground);
  has_colors_ = true;
}

Terminal::~Terminal() { endwin(); }

// curses keeps COLS and LINES up to date.
size_t Terminal::width() const { return std::max(COLS, 1); }
size_t Terminal::height() const { return std::max(LINES, 1); }

std::optional<int> Terminal::read_key() {
  // curses notices a resized terminal only in wgetch() or wrefresh().
  if (!has_keyboard_) {
    wrefresh(stdscr);
    return std::nullopt;
  }
  int key = wgetch(stdscr);
  while (key == KEY_RESIZE) key = wgetch(stdscr);
  if (key == ERR) return std::nullopt;
  return translate_key(key);
}

void Terminal::draw(const ScreenLines& lines) {
  werase(stdscr);
  for (size_t i = 0; i < std::min(lines.size(), height()); ++i) {
    PrintableText printable = to_printable(lines[i].text, width());
    printable.text.append(width() - printable.width, ' ');
    wattrset(stdscr, static_cast<int>(attributes_of(lines[i].style, has_colors_)));
    mvaddstr(static_cast<int>(i), /*x=*/0, printable.text.c_str());
  }
  wrefresh(stdscr);
}

}  // namespace fastpaths
