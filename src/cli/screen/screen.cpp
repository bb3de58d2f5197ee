// Reads what the screen of --watch shows, and lays it out as lines. A key only changes the screen's state,
// and the reading happens at the next render(). So a key that is held down reads no more than can be shown.
#include "cli/screen/screen.h"

#include "cli/screen/details.h"
#include "cli/screen/header.h"

namespace fastpaths {
namespace {

// The choices of the key "m" in the view of the top statements, in the syntax of --by.
constexpr std::array<const char*, 4> kTopGroupings{"query", "wait,query", "app,role,db", "blocker,query"};

constexpr const char* kHelpText = R"(Views
  1 2 3 4     processes, blockers, top statements of a minute, findings
  Enter       details of the selected process
  m           other columns: clients, then memory, I/O and temporary files
  i           list the idle processes, or only count them
  /           filter by any part of a name, a wait or a statement
  < > r       sort by another column, or reverse the order
  up down     select or scroll; also Page Up, Page Down, Home and End

Time
  p           pause, or go on
  left right  one second back or forward in the history; also T and t
  [ ] { }     ten seconds, or a minute, back or forward
  b           go to a time, such as 03:12 or -15m
  n           go to the present, or to the end of a recording

Actions, which ask first
  C           cancel the statement of the selected process
  K           terminate the selected process

"waiting" means blocked on a heavyweight lock. An overflow is a lock request
that found no free fast-path slot. The load is the number of working processes.
)";

ScreenLines to_screen_lines(const std::string& text) {
  ScreenLines lines;
  for (const std::string& line : split_lines(text)) lines.push_back({line});
  return lines;
}

// Appends the lines from `first` on, until the result has `height` lines.
void fill_with(ScreenLines& result, const ScreenLines& lines, size_t first, size_t height) {
  for (size_t i = first; i < lines.size() && result.size() < height; ++i) result.push_back(lines[i]);
  result.resize(height);
}

size_t minus_or_zero(size_t a, size_t b) { return a - std::min(a, b); }

}  // namespace

Screen::Screen(const WatchedServers& servers, const Options& options, std::optional<Timestamp> time)
    : servers_(servers),
      options_(options),
      view_(options.report == ReportType::kBlockers ? View::kBlockers : View::kProcesses),
      past_time_(time),
      process_view_(options.listing) {}

// ---- Reading ----

void Screen::refresh() {
  if (!past_time_ && !is_paused_ && mode_ != Mode::kQuestion) is_snapshot_stale_ = true;
}

void Screen::read_snapshot() {
  is_snapshot_stale_ = false;
  view_lines_ = {};
  snapshot_ = {};
  problem_.clear();
  if (!servers_.are_all_live()) {
    problem_ = "The server is restarting after a crash, or stopping; see pg_fastps --crash.";
  } else if (past_time_) {
    snapshot_ = take_past_snapshot(servers_, *past_time_, /*collapses_waiters=*/!options_.unfold);
  } else {
    snapshot_ = take_present_snapshot(servers_, /*collapses_waiters=*/!options_.unfold);
    meter_.measure(snapshot_.processes, process_view_.needs_io());
  }
  if (mode_ == Mode::kDetails && !has_detail_process_gone_) read_details();
}

void Screen::read_details() {
  const auto is_same_process = [&](const ProcessRow& row) {
    return detail_row_ && row.pid == detail_row_->pid && row.server == detail_row_->server;
  };
  const auto row = std::find_if(snapshot_.processes.begin(), snapshot_.processes.end(), is_same_process);
  has_detail_process_gone_ = row == snapshot_.processes.end();
  if (has_detail_process_gone_) return;
  detail_row_ = *row;
  detail_titles_ = title_history(servers_.boards(), {*row});
}

void Screen::read_texts() {
  const bool are_fresh = texts_read_at_ != 0 && std::abs(snapshot_.time - texts_read_at_) < kMicrosPerSecond;
  if (are_fresh) return;
  texts_read_at_ = snapshot_.time;
  findings_ = read_findings(servers_, snapshot_, width_);
  if (view_ == View::kTop)
    top_text_ = read_top(servers_, snapshot_, kTopGroupings[top_grouping_ % kTopGroupings.size()], width_);
}

// ---- The layout ----

void Screen::lay_out_view() {
  view_lines_ = {};
  switch (view_) {
    case View::kProcesses: view_lines_ = process_view_.format(snapshot_, width_); break;
    case View::kBlockers: view_lines_ = format_tree_view(snapshot_, options_.listing, width_); break;
    case View::kTop: view_lines_.lines = to_screen_lines(top_text_); break;
    case View::kFindings: view_lines_.lines = to_screen_lines(findings_.text); break;
  }
  if (view_lines_.heading.empty()) view_lines_.heading.push_back({""});

  const std::vector<ProcessRow>& rows = view_lines_.rows;
  const auto is_selected = [&](const ProcessRow& row) {
    return selected_pid_ != 0 && row.pid == selected_pid_;
  };
  selected_row_ = std::min(selected_row_, minus_or_zero(rows.size(), 1));
  // A tree can list a process twice.
  if (rows.empty() || is_selected(rows[selected_row_])) return;
  const auto selected = std::find_if(rows.begin(), rows.end(), is_selected);
  if (selected != rows.end()) selected_row_ = selected - rows.begin();
}

ScreenLines Screen::render_view(size_t height) {
  ScreenLines result = format_header(snapshot_, findings_, is_paused_, width_);
  result.insert(result.end(), view_lines_.heading.begin(), view_lines_.heading.end());
  view_height_ = std::max<size_t>(minus_or_zero(height, result.size()), 1);

  ScreenLines lines = view_lines_.lines;
  if (!view_lines_.rows.empty()) {
    const size_t selected_line = selected_row_ * view_lines_.lines_per_row;
    const size_t end_line = selected_line + view_lines_.lines_per_row;
    for (size_t i = selected_line; i < end_line; ++i) lines[i].style = LineStyle::kSelected;
    // The lines after the last row cannot be selected, so they come into view together with it.
    const bool is_last_row = selected_row_ + 1 == view_lines_.rows.size();
    first_line_ = std::max(first_line_, minus_or_zero(is_last_row ? lines.size() : end_line, view_height_));
    first_line_ = std::min(first_line_, selected_line);
  }
  first_line_ = std::min(first_line_, minus_or_zero(lines.size(), view_height_));
  fill_with(result, lines, first_line_, height);
  return result;
}

ScreenLines Screen::render_page(const ScreenLines& lines, size_t height) {
  page_line_count_ = minus_or_zero(lines.size(), height) + 1;
  first_page_line_ = std::min(first_page_line_, page_line_count_ - 1);
  ScreenLines result;
  fill_with(result, lines, first_page_line_, height);
  return result;
}

// Returns a text such as "16-30 of 82  sort: AGE desc", with only the parts that apply.
std::string Screen::describe_position() const {
  std::string text;
  const size_t line_count = view_lines_.lines.size();
  if (line_count > view_height_)
    text += fmt::format("  {}-{} of {}", first_line_ + 1, first_line_ + view_height_, line_count);
  if (view_ != View::kProcesses) return text;
  if (!process_view_.filter.empty()) text += "  filter: " + process_view_.filter;
  if (!process_view_.describe_order().empty()) text += "  sort: " + process_view_.describe_order();
  return text;
}

ScreenLines Screen::render_footer() const {
  const auto with_message = [&](const std::string& first, const std::string& keys) {
    return ScreenLines{message_.empty() ? ScreenLine{first} : ScreenLine{message_, LineStyle::kAlarm},
                       {keys, LineStyle::kBar}};
  };
  switch (mode_) {
    case Mode::kView: break;
    case Mode::kDetails:
      return with_message(has_detail_process_gone_ ? "This process has gone." : "",
                          "Enter back  up/down scroll  C cancel  K terminate  q quit");
    case Mode::kHelp: return with_message("", "Enter back  up/down scroll  q quit");
    case Mode::kQuestion: return with_message("", "y sends the signal; any other key goes back");
    case Mode::kTypingFilter:
      return with_message("filter: " + process_view_.filter + "_", "Enter keeps it  Esc clears it");
    case Mode::kTypingTime:
      return with_message("go to: " + typed_time_ + "_",
                          "a time such as 03:12 or -15m  Enter goes there  Esc goes back");
  }

  constexpr std::array<const char*, 4> kViewNames{"processes", "blockers", "top", "findings"};
  std::string views;
  for (size_t i = 0; i < kViewNames.size(); ++i) {
    const std::string name = fmt::format("{} {}", i + 1, kViewNames[i]);
    views += i == static_cast<size_t>(view_) ? "[" + name + "]" : " " + name + " ";
  }
  const char* keys = past_time_
                         ? "left/right second  {/} minute  b go to  n now  m columns  ? help  q quit"
                         : "left history  p pause  m columns  i idle  C cancel  K terminate  ? help  q quit";
  return with_message(views + describe_position(), keys);
}

ScreenLines Screen::render(size_t width, size_t height) {
  if (width != width_) texts_read_at_ = 0;
  width_ = width;
  try {
    if (is_snapshot_stale_) read_snapshot();
    if (problem_.empty()) {
      read_texts();
      lay_out_view();
    }
  } catch (const Failure& failure) {
    // A board can be truncated while it is read, and a file can be replaced. The next snapshot may work
    // again.
    problem_ = failure.what();
    view_lines_ = {};
  }

  constexpr size_t kFooterHeight = 2;
  const size_t body_height = minus_or_zero(height, kFooterHeight);
  ScreenLines lines;
  if (mode_ == Mode::kHelp) {
    lines = render_page(to_screen_lines(kHelpText), body_height);
  } else if (mode_ == Mode::kQuestion && question_) {
    fill_with(lines, format_question(*question_, width), /*first=*/0, body_height);
  } else if (mode_ == Mode::kDetails && detail_row_) {
    lines = render_page(format_process_details(*detail_row_, detail_titles_, width), body_height);
  } else if (!problem_.empty()) {
    fill_with(lines, {{problem_, LineStyle::kBold}}, /*first=*/0, body_height);
  } else {
    lines = render_view(body_height);
  }
  for (const ScreenLine& line : render_footer()) lines.push_back(line);
  return lines;
}

}  // namespace fastpaths
