// See screen.h.
#include "cli/screen/screen.h"

#include <sstream>

#include "cli/reports/caveats.h"
#include "cli/source/states.h"
#include "cli/text/clock.h"
#include "cli/text/failure.h"
#include "cli/text/terminal.h"

#define NCURSES_NOMACROS  // they have names such as move and erase
#include <curses.h>

namespace fastpaths {
namespace {

constexpr size_t kKeptRates = 60;
constexpr int kHeaderLine = 5;
constexpr int kOtherLines = kHeaderLine + 2;  // with the line of keys

int page() { return std::max(LINES - kOtherLines, 1); }

void put(int line, std::string_view text, attr_t style = A_NORMAL) {
  Printable cut = printable(text, COLS);
  cut.text.append(COLS - cut.width, ' ');
  wattrset(stdscr, static_cast<int>(style));
  mvaddstr(line, 0, cut.text.c_str());
}

std::string describe_connections(const std::vector<Row>& rows, size_t limit) {
  std::array<size_t, kStates> by_state{};
  for (const Row& row : rows) ++by_state[state_of(row)];
  std::string text =
      fmt::format("connections {}/{}: {} active, {} waiting, {} idle in transaction, {} aborted, {} idle",
                  rows.size() - by_state[kBackground], limit, by_state[kRunning], by_state[kBlocked],
                  by_state[kInTransaction], by_state[kInAborted], by_state[kResting]);
  return by_state[kUntracked] == 0 ? text : fmt::format("{}, {} unknown", text, by_state[kUntracked]);
}

}  // namespace

void Trend::sample(std::optional<uint64_t> count, Timestamp now) {
  const bool known = count && count_ && *count >= *count_ && now > sampled_at_;  // a reset makes it fall
  rates_.push_back(
      known ? static_cast<double>(*count - *count_) * 1e6 / static_cast<double>(now - sampled_at_) : -1);
  if (rates_.size() > kKeptRates) rates_.pop_front();
  count_ = count;
  sampled_at_ = now;
}

std::string Trend::line(std::string_view name, size_t width) const {
  constexpr std::string_view kRamp = "_.:-=+*#";
  const bool known = !rates_.empty() && rates_.back() >= 0;
  std::string text = fmt::format("{:<11} {:>10}  ", name, known ? fmt::format("{:.1f}", rates_.back()) : "-");
  const size_t shown = std::min(rates_.size(), width - std::min(width, text.size()));
  if (shown == 0) return text;
  const auto first = rates_.end() - static_cast<ptrdiff_t>(shown);
  const double peak = *std::max_element(first, rates_.end());
  for (auto rate = first; rate != rates_.end(); ++rate)
    text +=
        *rate < 0 ? ' ' : kRamp[*rate == 0 ? 0 : 1 + static_cast<size_t>(*rate / peak * (kRamp.size() - 2))];
  return text;
}

Screen::Screen(const Listing& listing) : listing_(listing), reads_keys_(platform::input_is_terminal()) {
  if (listing_.fields.empty()) listing_.fields = parse_fields("pid,age,xact,role,app,wait,blockers,activity");
  if (listing_.sort.empty()) listing_.sort = {{&find_column("age"), true}};
  if (newterm(nullptr, stdout, stdin) == nullptr)
    throw Failure("cannot draw on this terminal: set TERM, or send the output through a pipe");
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
}

Screen::~Screen() { endwin(); }

void Screen::sample(const Sources& sources) {
  const Timestamp now = current_time();
  std::optional<uint64_t> overflows = 0;
  uint64_t exits = 0;
  size_t limit = 0;
  heading_ = format_time(time(nullptr), "%T");
  for (const auto& source : sources) {
    const Totals totals = source->totals();
    heading_ += fmt::format("  {}{}", source->server().data_directory,
                            totals.collector_is_up ? "" : " (no collector: waits unknown)");
    overflows =
        overflows && totals.locks ? std::optional(*overflows + (*totals.locks)[kOverflows]) : std::nullopt;
    exits += totals.exits_since_start;
    limit += source->server().max_connections;
  }
  overflows_.sample(overflows, now);
  exits_.sample(exits, now);
  rows_ = list_rows(sources, listing_.as_ps);
  caveat_ = blockers_caveat(rows_);
  for (const auto& source : sources)
    if (caveat_.empty()) caveat_ = sight_caveat(source->server());
  connections_ = describe_connections(rows_, limit);
  arrange();
}

void Screen::lose_sight() {
  heading_ = "The server is restarting after a crash, or stopping; see pg_fastps --crash.";
  connections_.clear();
  caveat_.clear();
  rows_.clear();
  overflows_.sample(std::nullopt, 0);
  exits_.sample(std::nullopt, 0);
}

void Screen::arrange() { rows_ = listing_.arranged(std::move(rows_)); }

void Screen::sort_by_neighbour(int step) {
  const std::vector<Field>& fields = listing_.fields;
  const auto is_key = [&](const Field& field) { return field.column == listing_.sort.front().column; };
  const size_t current = std::find_if(fields.begin(), fields.end(), is_key) - fields.begin();
  const Column* next = fields[(current + fields.size() + step) % fields.size()].column;
  listing_.sort = {{next, next->style == Style::kNumber}};
}

bool Screen::read_keys() {
  if (!reads_keys_) wrefresh(stdscr);  // ncurses notices a resize here or in wgetch
  for (int key = 0; reads_keys_ && (key = wgetch(stdscr)) != ERR;) {
    switch (key) {
      case 'q': return false;
      case 's':
      case '>':
      case KEY_RIGHT: sort_by_neighbour(1); break;
      case '<':
      case KEY_LEFT: sort_by_neighbour(-1); break;
      case 'r': listing_.sort.front().descending = !listing_.sort.front().descending; break;
      case 'j':
      case KEY_DOWN: ++first_shown_; break;
      case 'k':
      case KEY_UP: --first_shown_; break;
      case ' ':
      case KEY_NPAGE: first_shown_ += page(); break;
      case KEY_PPAGE: first_shown_ -= page(); break;
      case KEY_HOME: first_shown_ = 0; break;
      case KEY_END: first_shown_ = static_cast<int>(rows_.size()); break;
      default: break;
    }
  }
  arrange();
  return true;
}

void Screen::draw() {
  const int count = static_cast<int>(rows_.size());
  first_shown_ = std::clamp(first_shown_, 0, std::max(count - page(), 0));
  werase(stdscr);
  put(0, heading_, A_BOLD);
  put(1, connections_);
  put(2, overflows_.line("overflows/s", COLS));
  put(3, exits_.line("exits/s", COLS));
  put(4, caveat_, A_BOLD);

  std::istringstream table(format_rows(listing_.fields, rows_, {kUnlimited}));
  int index = 0;
  for (std::string line; std::getline(table, line) && index <= first_shown_ + page(); ++index) {
    if (index == 0) put(kHeaderLine, line, A_REVERSE);
    if (index > first_shown_) put(kHeaderLine + index - first_shown_, line);
  }

  const SortKey& key = listing_.sort.front();
  put(LINES - 1,
      fmt::format("q quit  </> sort: {} {}  r reverse  up/down scroll: {}-{} of {}", key.column->header,
                  key.descending ? "desc" : "asc", std::min(first_shown_ + 1, count),
                  std::min(first_shown_ + page(), count), count),
      A_REVERSE);
  wrefresh(stdscr);
}

}  // namespace fastpaths
