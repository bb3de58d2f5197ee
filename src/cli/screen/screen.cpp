// See screen.h.
#include "cli/screen/screen.h"

#include <boost/algorithm/string/predicate.hpp>
#include <sstream>

#include "cli/screen/screen_text.h"
#include "cli/source/reported_states.h"
#include "cli/text/output.h"
#include "platform/tool.h"

#define NCURSES_NOMACROS  // they have names such as move and erase
#include <curses.h>

namespace fastpaths {
namespace {

constexpr int kHeaderLine = Summary::kLines;
constexpr int kEscape = 27;

// Less the header and the line of keys.
int page() { return std::max(LINES - kHeaderLine - 2, 1); }

bool is_enter(int key) { return key == '\n' || key == '\r' || key == KEY_ENTER; }

void put(int line, std::string_view text, attr_t style = A_NORMAL) {
  PrintableText cut = to_printable(text, COLS);
  cut.text.append(COLS - cut.width, ' ');
  wattrset(stdscr, static_cast<int>(style));
  mvaddstr(line, 0, cut.text.c_str());
}

bool mentions(const ProcessRow& row, const std::string& words) {
  static const std::vector<Field> fields =
      parse_fields("pid,type,db,role,app,client,activity,wait,waits_for,query");
  return std::any_of(fields.begin(), fields.end(), [&](const Field& field) {
    return boost::icontains(cell_text(*field.column, row), words);
  });
}

// As it stands over the column, if that is shown.
std::string_view header_of(const ListingOptions& listing, const Column& column) {
  for (const Field& field : listing.fields)
    if (field.column == &column && !field.heading.text.empty()) return field.heading.text;
  return column.header;
}

// Moves a place in a list of `count`.
void scroll_by(int key, int& place, int count) {
  switch (key) {
    case 'j':
    case KEY_DOWN: ++place; break;
    case 'k':
    case KEY_UP: --place; break;
    case ' ':
    case KEY_NPAGE: place += page(); break;
    case KEY_PPAGE: place -= page(); break;
    case KEY_HOME: place = 0; break;
    case KEY_END: place = count; break;
    default: break;
  }
  place = std::clamp(place, 0, std::max(count - 1, 0));
}

}  // namespace

Screen::Screen(const LiveBoards& boards, ListingOptions listing)
    : boards_(boards), listing_(std::move(listing)), reads_keys_(platform::input_is_terminal()) {
  if (listing_.fields.empty())
    listing_.fields = parse_fields("pid,pcpu,age,xact,role,who=APP,wait,blocks,activity,query");
  if (listing_.sort_keys.empty()) listing_.sort_keys = {{&find_column("age"), true}};
  if (newterm(nullptr, stdout, stdin) == nullptr)
    throw Failure("cannot draw on this terminal: set TERM, or send the output through a pipe");
  cbreak();
  set_escdelay(25);
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
}

Screen::~Screen() { endwin(); }

// With the postmaster, which is the busy one in a storm of connections.
void Screen::update() {
  all_rows_ = list_processes(boards_, ProcessScope::kChildrenAndPostmaster);
  meter_.measure(all_rows_);
  summary_.update(boards_, all_rows_);
  filter_and_sort();
  if (!detail_row_ || detail_process_has_exited_) return;
  const auto same = std::find_if(all_rows_.begin(), all_rows_.end(), [&](const ProcessRow& row) {
    return row.pid == detail_row_->pid && row.server == detail_row_->server;
  });
  if ((detail_process_has_exited_ = same == all_rows_.end())) return;
  detail_row_ = *same;
  detail_titles_ = title_history(boards_, {*same});
}

void Screen::show_server_unavailable() {
  summary_.show_server_unavailable();
  all_rows_.clear();
  rows_.clear();
  detail_process_has_exited_ = true;
}

void Screen::filter_and_sort() {
  rows_.clear();
  for (const ProcessRow& row : all_rows_)
    if (!(hides_idle_ && is_idle_and_harmless(row)) && (filter_.empty() || mentions(row, filter_)))
      rows_.push_back(row);
  // One that has just exited would have no line, and the selection would be off by it.
  const auto has_exited = [](const ProcessRow& row) {
    return row.server->are_processes_visible() && row.kernel_stats().state == '\0';
  };
  rows_.erase(std::remove_if(rows_.begin(), rows_.end(), has_exited), rows_.end());
  rows_ = listing_.select_and_sort(std::move(rows_));
}

void Screen::sort_by_adjacent_column(int step) {
  const std::vector<Field>& fields = listing_.fields;
  const auto is_key = [&](const Field& field) { return field.column == listing_.sort_keys.front().column; };
  const size_t current = std::find_if(fields.begin(), fields.end(), is_key) - fields.begin();
  const Column* next = fields[(current + fields.size() + step) % fields.size()].column;
  listing_.sort_keys = {{next, next->style == ColumnStyle::kNumber}};
}

void Screen::edit_filter(int key) {
  if (key == kEscape) filter_.clear();
  if (key == kEscape || is_enter(key)) {
    edits_filter_ = false;
  } else if (key == KEY_BACKSPACE || key == '\b' || key == 127) {
    const auto first_byte =
        std::find_if(filter_.rbegin(), filter_.rend(), [](char c) { return (c & 0xc0) != 0x80; });
    filter_.resize(std::max<ptrdiff_t>(filter_.rend() - first_byte - 1, 0));
  } else if (key >= ' ' && key <= 0xff) {
    filter_ += static_cast<char>(key);
  }
  selected_ = 0;
}

void Screen::handle_key(int key) {
  if (detail_row_) {
    if (key == kEscape || is_enter(key)) detail_row_.reset();
    return scroll_by(key, detail_first_line_, INT_MAX / 2);
  }
  const int count = static_cast<int>(rows_.size());
  scroll_by(key, selected_, count);
  if (is_enter(key) && count > 0) {
    detail_row_ = rows_[selected_];
    detail_titles_ = title_history(boards_, {rows_[selected_]});
    detail_process_has_exited_ = false;
    detail_first_line_ = 0;
  }
  switch (key) {
    case 's':
    case '>':
    case KEY_RIGHT: sort_by_adjacent_column(1); break;
    case '<':
    case KEY_LEFT: sort_by_adjacent_column(-1); break;
    case 'r': listing_.sort_keys.front().descending = !listing_.sort_keys.front().descending; break;
    case 'i': hides_idle_ = !hides_idle_; break;
    case '/': edits_filter_ = true; break;
    case kEscape: filter_.clear(); break;
    default: break;
  }
}

bool Screen::read_keys() {
  if (!reads_keys_) wrefresh(stdscr);  // ncurses notices a resize here or in wgetch
  for (int key = 0; reads_keys_ && (key = wgetch(stdscr)) != ERR; filter_and_sort()) {
    if (edits_filter_)
      edit_filter(key);
    else if (key == 'q')
      return false;
    else
      handle_key(key);
  }
  return true;
}

// The selected row stays at the top for as long as there is more to scroll to.
void Screen::draw_list() {
  const auto summary = summary_.lines(COLS);
  for (int line = 0; line < Summary::kLines; ++line)
    put(line, summary[line], line == 0 || line == Summary::kLines - 1 ? A_BOLD : A_NORMAL);

  const int count = static_cast<int>(rows_.size());
  scroll_by(0, selected_, count);
  const int first = std::clamp(selected_, 0, std::max(count - page(), 0));
  const int end = std::min(first + page(), count);
  std::istringstream table(
      format_rows(listing_.fields, {rows_.begin() + first, rows_.begin() + end}, {kUnlimitedWidth}));
  int index = 0;
  for (std::string line; std::getline(table, line); ++index)
    put(kHeaderLine + index, line,
        index == 0                       ? A_REVERSE
        : first + index - 1 == selected_ ? A_BOLD | A_UNDERLINE
                                         : A_NORMAL);

  const SortKey& key = listing_.sort_keys.front();
  put(LINES - 1,
      edits_filter_
          ? fmt::format("filter: {}_  (Enter keeps it, Esc drops it)", filter_)
          : fmt::format(
                "{}-{} of {}  q quit  </> sort: {} {}  r reverse  i idle: {}  / filter{}  Enter one process",
                std::min(first + 1, count), end, count, header_of(listing_, *key.column),
                key.descending ? "desc" : "asc", hides_idle_ ? "hidden" : "shown",
                filter_.empty() ? "" : ": " + filter_),
      A_REVERSE);
}

void Screen::draw_process(const ProcessRow& row) {
  const std::vector<std::string> lines = describe_process(row, detail_titles_, COLS);
  const int count = static_cast<int>(lines.size());
  detail_first_line_ = std::clamp(detail_first_line_, 0, std::max(count - (LINES - 1), 0));
  for (int line = detail_first_line_; line < std::min(count, detail_first_line_ + LINES - 1); ++line)
    put(line - detail_first_line_, lines[line]);
  put(LINES - 1,
      fmt::format("{}q quit  Enter back  up/down scroll",
                  detail_process_has_exited_ ? "This process has gone.  " : ""),
      A_REVERSE);
}

void Screen::draw() {
  werase(stdscr);
  detail_row_ ? draw_process(*detail_row_) : draw_list();
  wrefresh(stdscr);
}

}  // namespace fastpaths
