// Draws the screen of --watch with curses, and handles its keys. From top to bottom, the list view has the
// summary, the table's header, one page of processes, and a status line.
#include "cli/screen/screen.h"

#include <boost/algorithm/string/predicate.hpp>
#include <sstream>

#include "cli/source/reported_states.h"
#include "cli/text/output.h"
#include "platform/tool.h"

// The macros of curses have names such as move and erase, which the standard library also uses.
#define NCURSES_NOMACROS
#include <curses.h>

namespace fastpaths {
namespace {

constexpr int kTableHeaderLine = Summary::kLines;
constexpr int kFirstProcessLine = kTableHeaderLine + 1;

constexpr int kEscapeKey = 27;
constexpr int kDeleteKey = 127;

// How long curses waits after an Escape, to see whether it begins the sequence of another key.
constexpr int kEscapeDelayMs = 25;

// LINES and COLS are the size of the terminal. curses keeps them up to date.
int status_line_number() { return LINES - 1; }
int rows_per_page() { return std::max(status_line_number() - kFirstProcessLine, 1); }

// Fills one line of the terminal with the text, which is truncated or padded as needed.
void draw_line(int line, std::string_view text, attr_t attributes = A_NORMAL) {
  PrintableText printable = to_printable(text, COLS);
  printable.text.append(COLS - printable.width, ' ');
  wattrset(stdscr, static_cast<int>(attributes));
  mvaddstr(line, /*x=*/0, printable.text.c_str());
}

bool is_enter_key(int key) { return key == '\n' || key == '\r' || key == KEY_ENTER; }
bool is_backspace_key(int key) { return key == KEY_BACKSPACE || key == '\b' || key == kDeleteKey; }

// Whether the key is one byte of a character. The codes of special keys are higher.
bool is_text_key(int key) { return key >= ' ' && key <= 0xff; }

void remove_last_utf8_character(std::string& text) {
  const auto is_continuation_byte = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (!text.empty() && is_continuation_byte(text.back())) text.pop_back();
  if (!text.empty()) text.pop_back();
}

// Limits a position to the range from zero to `max_position`. A negative `max_position` counts as zero.
int clamp_position(int position, int max_position) {
  return std::clamp(position, 0, std::max(max_position, 0));
}

// Returns the new position in a list of `count` items after the user has pressed `key`. Keys that do not
// scroll leave the position unchanged, except that it is kept inside the list.
int position_after_key(int key, int position, int count) {
  switch (key) {
    case 'j':
    case KEY_DOWN: ++position; break;
    case 'k':
    case KEY_UP: --position; break;
    case ' ':
    case KEY_NPAGE: position += rows_per_page(); break;
    case KEY_PPAGE: position -= rows_per_page(); break;
    case KEY_HOME: position = 0; break;
    case KEY_END: position = count - 1; break;
    default: break;
  }
  return clamp_position(position, count - 1);
}

// The search ignores case, and does not depend on which columns are shown.
bool matches_filter(const ProcessRow& row, const std::string& filter_text) {
  static const std::vector<Field> searched_fields =
      parse_fields("pid,type,db,role,app,client,activity,wait,waits_for,query");
  if (filter_text.empty()) return true;
  return std::any_of(searched_fields.begin(), searched_fields.end(), [&](const Field& field) {
    return boost::icontains(cell_text(*field.column, row), filter_text);
  });
}

// The header that the table shows for the column, or the column's default header if the table shows none.
std::string_view displayed_header(const ListingOptions& listing, const Column& column) {
  for (const Field& field : listing.fields)
    if (field.column == &column && !field.heading.text.empty()) return field.heading.text;
  return column.header;
}

}  // namespace

Screen::Screen(const LiveBoards& boards, ListingOptions listing)
    : boards_(boards), listing_(std::move(listing)), input_is_terminal_(platform::input_is_terminal()) {
  if (listing_.fields.empty())
    listing_.fields = parse_fields("pid,pcpu,age,xact,role,who=APP,wait,blocks,activity,query");
  if (listing_.sort_keys.empty()) listing_.sort_keys.push_back({&find_column("age"), /*descending=*/true});

  if (newterm(nullptr, stdout, stdin) == nullptr)
    throw Failure("cannot draw on this terminal: set TERM, or send the output through a pipe");
  cbreak();  // keys arrive without Enter
  set_escdelay(kEscapeDelayMs);
  noecho();
  curs_set(0);            // hides the cursor
  keypad(stdscr, true);   // special keys arrive as KEY_UP and so on
  nodelay(stdscr, true);  // wgetch() does not wait
}

Screen::~Screen() { endwin(); }

// ---- Reading the processes ----

void Screen::update() {
  // The postmaster is included, because it is the busiest process during a storm of connections.
  all_rows_ = list_processes(boards_, ProcessScope::kChildrenAndPostmaster);
  meter_.measure(all_rows_);
  summary_.update(boards_, all_rows_);
  filter_and_sort();
  if (detail_row_ && !detail_process_has_exited_) update_detail_view();
}

void Screen::update_detail_view() {
  for (const ProcessRow& row : all_rows_) {
    if (row.pid != detail_row_->pid || row.server != detail_row_->server) continue;
    detail_row_ = row;
    detail_titles_ = title_history(boards_, {row});
    return;
  }
  detail_process_has_exited_ = true;
}

void Screen::show_server_unavailable() {
  summary_.show_server_unavailable();
  all_rows_.clear();
  listed_rows_.clear();
  detail_process_has_exited_ = true;
}

void Screen::filter_and_sort() {
  std::vector<ProcessRow> rows;
  for (const ProcessRow& row : all_rows_) {
    if (hides_idle_ && is_idle_and_harmless(row)) continue;
    if (!matches_filter(row, filter_)) continue;
    // format_rows() would leave this row out, and selected_row_ would then highlight the wrong line.
    if (has_exited(row)) continue;
    rows.push_back(row);
  }
  listed_rows_ = listing_.select_and_sort(std::move(rows));
}

// ---- Keys ----

bool Screen::read_keys() {
  // curses notices a resized terminal only in wgetch() or wrefresh(). If there are no keys to read, we must
  // therefore call wrefresh().
  if (!input_is_terminal_) {
    wrefresh(stdscr);
    return true;
  }
  for (int key = wgetch(stdscr); key != ERR; key = wgetch(stdscr)) {
    if (is_editing_filter_)
      handle_filter_key(key);
    else if (key == 'q')
      return false;
    else if (detail_row_)
      handle_detail_key(key);
    else
      handle_list_key(key);
    filter_and_sort();
  }
  return true;
}

void Screen::handle_filter_key(int key) {
  if (key == kEscapeKey) {
    filter_.clear();
    is_editing_filter_ = false;
  } else if (is_enter_key(key)) {
    is_editing_filter_ = false;
  } else if (is_backspace_key(key)) {
    remove_last_utf8_character(filter_);
  } else if (is_text_key(key)) {
    filter_ += static_cast<char>(key);
  }
  selected_row_ = 0;
}

void Screen::handle_detail_key(int key) {
  if (key == kEscapeKey || is_enter_key(key)) {
    detail_row_.reset();
    return;
  }
  // The number of lines is not known here. draw_detail_view() clamps the position later.
  constexpr int kUnknownLineCount = INT_MAX / 2;  // halved so that adding a page cannot overflow
  detail_first_line_ = position_after_key(key, detail_first_line_, kUnknownLineCount);
}

void Screen::handle_list_key(int key) {
  selected_row_ = position_after_key(key, selected_row_, static_cast<int>(listed_rows_.size()));
  if (is_enter_key(key) && !listed_rows_.empty()) open_detail_view(listed_rows_[selected_row_]);
  switch (key) {
    case 's':
    case '>':
    case KEY_RIGHT: sort_by_adjacent_column(/*step=*/1); break;
    case '<':
    case KEY_LEFT: sort_by_adjacent_column(/*step=*/-1); break;
    case 'r': listing_.sort_keys.front().descending = !listing_.sort_keys.front().descending; break;
    case 'i': hides_idle_ = !hides_idle_; break;
    case '/': is_editing_filter_ = true; break;
    case kEscapeKey: filter_.clear(); break;
    default: break;
  }
}

void Screen::open_detail_view(const ProcessRow& row) {
  detail_row_ = row;
  detail_titles_ = title_history(boards_, {row});
  detail_process_has_exited_ = false;
  detail_first_line_ = 0;
}

// `step` is 1 for the next column to the right, or -1 for the next to the left. The ends wrap around. If the
// present sort column is not displayed, 1 chooses the first column and -1 the last. A numeric column is
// sorted in descending order.
void Screen::sort_by_adjacent_column(int step) {
  const std::vector<Field>& fields = listing_.fields;
  const Column* sort_column = listing_.sort_keys.front().column;
  const auto is_sort_field = [&](const Field& field) { return field.column == sort_column; };
  const auto sort_field = std::find_if(fields.begin(), fields.end(), is_sort_field);

  size_t new_index = 0;
  if (sort_field != fields.end()) {
    const size_t old_index = sort_field - fields.begin();
    new_index = (old_index + fields.size() + step) % fields.size();
  } else if (step < 0) {
    new_index = fields.size() - 1;
  }
  const Column* adjacent = fields[new_index].column;
  const bool descending = adjacent->style == ColumnStyle::kNumber;
  listing_.sort_keys = {{adjacent, descending}};
}

// ---- Drawing ----

void Screen::draw() {
  werase(stdscr);
  if (detail_row_)
    draw_detail_view();
  else
    draw_list_view();
  wrefresh(stdscr);
}

void Screen::draw_summary() const {
  const auto texts = summary_.lines(COLS);
  for (int line = 0; line < Summary::kLines; ++line) {
    const bool is_heading_or_warning = line == 0 || line == Summary::kLines - 1;
    draw_line(line, texts[line], is_heading_or_warning ? A_BOLD : A_NORMAL);
  }
}

void Screen::draw_list_view() {
  draw_summary();

  // The page starts at the selected row, except near the end of the list, where the last full page is shown.
  const int row_count = static_cast<int>(listed_rows_.size());
  selected_row_ = clamp_position(selected_row_, row_count - 1);
  const int first_row = clamp_position(selected_row_, row_count - rows_per_page());
  const int end_row = std::min(first_row + rows_per_page(), row_count);
  const std::vector<ProcessRow> page(listed_rows_.begin() + first_row, listed_rows_.begin() + end_row);

  const int selected_line = kFirstProcessLine + selected_row_ - first_row;
  std::istringstream table(format_rows(listing_.fields, page, TableLayout{kUnlimitedWidth}));
  std::string text;
  for (int line = kTableHeaderLine; std::getline(table, text); ++line) {
    attr_t attributes = A_NORMAL;
    if (line == kTableHeaderLine) attributes = A_REVERSE;
    if (line == selected_line) attributes = A_BOLD | A_UNDERLINE;
    draw_line(line, text, attributes);
  }

  draw_line(status_line_number(), list_status_line(first_row, end_row), A_REVERSE);
}

// The page shows the rows from `first_row` up to, but not including, `end_row`.
std::string Screen::list_status_line(int first_row, int end_row) const {
  if (is_editing_filter_) return fmt::format("filter: {}_  (Enter keeps it, Esc clears it)", filter_);

  const int row_count = static_cast<int>(listed_rows_.size());
  const SortKey& sort_key = listing_.sort_keys.front();
  const std::string position =
      fmt::format("{}-{} of {}", std::min(first_row + 1, row_count), end_row, row_count);
  const std::string sort_order = fmt::format("{} {}", displayed_header(listing_, *sort_key.column),
                                             sort_key.descending ? "desc" : "asc");
  return fmt::format("{}  q quit  </> sort: {}  r reverse  i idle: {}  / filter{}  Enter details", position,
                     sort_order, hides_idle_ ? "hidden" : "shown", filter_.empty() ? "" : ": " + filter_);
}

void Screen::draw_detail_view() {
  const std::vector<std::string> texts = describe_process(*detail_row_, detail_titles_, COLS);
  const int text_count = static_cast<int>(texts.size());
  const int height = status_line_number();
  detail_first_line_ = clamp_position(detail_first_line_, text_count - height);
  for (int line = 0; line < height && detail_first_line_ + line < text_count; ++line)
    draw_line(line, texts[detail_first_line_ + line]);

  const std::string notice = detail_process_has_exited_ ? "This process has gone.  " : "";
  draw_line(status_line_number(), notice + "q quit  Enter back  up/down scroll", A_REVERSE);
}

}  // namespace fastpaths
