// Handles the keys of the --watch screen.
#include "cli/history/requested_time.h"
#include "cli/screen/screen.h"
#include "cli/text/clock.h"

namespace fastpaths {
namespace {

void remove_last_utf8_character(std::string& text) {
  const auto is_continuation_byte = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (!text.empty() && is_continuation_byte(text.back())) text.pop_back();
  if (!text.empty()) text.pop_back();
}

}  // namespace

bool Screen::handle_key(int key) {
  message_.clear();
  const bool is_typing = mode_ == Mode::kTypingFilter || mode_ == Mode::kTypingTime;
  if (key == 'q' && !is_typing && mode_ != Mode::kQuestion) return false;
  try {
    if (is_typing) {
      handle_typed_key(key);
    } else if (mode_ == Mode::kQuestion) {
      if (key == 'y' && question_) message_ = send_if_unchanged(*question_, servers_.boards());
      question_.reset();
      mode_ = Mode::kView;
      refresh();
    } else if (mode_ == Mode::kView) {
      handle_view_key(key);
    } else if (key == kEnterKey || key == kEscapeKey || key == '?') {
      mode_ = Mode::kView;
    } else if (mode_ == Mode::kDetails && (key == 'C' || key == 'K')) {
      handle_process_key(key);
    } else {
      try_scrolling(key, first_page_line_, page_line_count_);
    }
  } catch (const Failure& failure) {
    message_ = failure.what();
  }
  return true;
}

void Screen::handle_view_key(int key) {
  move_in_view(key);
  handle_process_key(key);
  handle_time_key(key);
  if (key >= '1' && key <= '4') {
    view_ = static_cast<View>(key - '1');
    first_line_ = 0;
    selected_row_ = 0;
    texts_read_at_ = 0;
  } else if (key == '?' || key == 'h') {
    mode_ = Mode::kHelp;
    first_page_line_ = 0;
  } else if (key == 'm' && view_ == View::kTop) {
    ++top_grouping_;
    texts_read_at_ = 0;
  }
  if (view_ != View::kProcesses) return;

  switch (key) {
    case 'm': process_view_.show_next_columns(); break;
    case 's':
    case '>': process_view_.sort_by_adjacent_column(/*step=*/1); break;
    case '<': process_view_.sort_by_adjacent_column(/*step=*/-1); break;
    case 'r': process_view_.reverse_order(); break;
    case 'i': process_view_.lists_idle = !process_view_.lists_idle; break;
    case '/': mode_ = Mode::kTypingFilter; break;
    case kEscapeKey: process_view_.filter.clear(); break;
    default: break;
  }
}

void Screen::handle_typed_key(int key) {
  const bool is_filter = mode_ == Mode::kTypingFilter;
  std::string& text = is_filter ? process_view_.filter : typed_time_;
  if (key == kEscapeKey) text.clear();
  if (key == kBackspaceKey) remove_last_utf8_character(text);
  if (key < kEscapeKey) text += static_cast<char>(key);
  if (key == kEscapeKey || key == kEnterKey) mode_ = Mode::kView;
  if (is_filter) {
    selected_row_ = 0;
    selected_pid_ = 0;
  } else if (key == kEnterKey && !typed_time_.empty()) {
    go_to_typed_time();
  }
}

// ---- Scrolling and selecting ----

// Moves a position in a list of `count` items. Returns false if the key is not one that scrolls.
bool Screen::try_scrolling(int key, size_t& position, size_t count) const {
  const size_t page = std::max<size_t>(view_height_ / view_lines_.lines_per_row, 1);
  switch (key) {
    case 'j':
    case kDownKey: ++position; break;
    case 'k':
    case kUpKey: position -= std::min<size_t>(position, 1); break;
    case ' ':
    case kPageDownKey: position += page; break;
    case kPageUpKey: position -= std::min(position, page); break;
    case kHomeKey: position = 0; break;
    case kEndKey: position = count; break;
    default: return false;
  }
  position = std::min(position, std::max<size_t>(count, 1) - 1);
  return true;
}

void Screen::move_in_view(int key) {
  const std::vector<ProcessRow>& rows = view_lines_.rows;
  if (rows.empty()) {
    try_scrolling(key, first_line_, view_lines_.lines.size());
  } else if (try_scrolling(key, selected_row_, rows.size())) {
    selected_pid_ = key == kHomeKey ? 0 : rows[selected_row_].pid;
  }
}

// A row of the tree can stand for several processes, or come from an earlier scan of the queues. So the
// process's own row is preferred.
const ProcessRow* Screen::find_selected_process() const {
  if (mode_ == Mode::kDetails) return detail_row_ ? &*detail_row_ : nullptr;
  if (selected_row_ >= view_lines_.rows.size()) return nullptr;
  const ProcessRow& selected = view_lines_.rows[selected_row_];
  for (const ProcessRow& row : snapshot_.processes) {
    if (row.pid == selected.pid && row.server == selected.server) return &row;
  }
  return snapshot_.is_present ? nullptr : &selected;
}

void Screen::handle_process_key(int key) {
  if (key == 'C') ask_before_signal(platform::Interruption::kCancel);
  if (key == 'K') ask_before_signal(platform::Interruption::kTerminate);
  const ProcessRow* row = key == kEnterKey ? find_selected_process() : nullptr;
  if (row == nullptr) return;
  detail_row_ = *row;
  detail_titles_ = title_history(servers_.boards(), {*row});
  has_detail_process_gone_ = false;
  first_page_line_ = 0;
  mode_ = Mode::kDetails;
}

void Screen::ask_before_signal(platform::Interruption interruption) {
  const ProcessRow* row = find_selected_process();
  if (row == nullptr) {
    message_ = "No signal: no process is selected.";
    return;
  }
  const SignalRequest request{*row, interruption};
  message_ = find_reason_against(request);
  if (!message_.empty()) return;
  question_ = request;
  mode_ = Mode::kQuestion;
}

// ---- Moving in time ----

// Returns zero for a key that is no step.
int64_t Screen::seconds_of_step(int key) {
  switch (key) {
    case 'T':
    case kLeftKey: return -1;
    case 't':
    case kRightKey: return 1;
    case '[': return -10;
    case ']': return 10;
    case '{': return -60;
    case '}': return 60;
    default: return 0;
  }
}

void Screen::handle_time_key(int key) {
  if (seconds_of_step(key) != 0) step_through_history(seconds_of_step(key));
  switch (key) {
    case 'b':
      typed_time_.clear();
      mode_ = Mode::kTypingTime;
      break;
    case 'n':
      go_to(servers_.have_present() ? std::nullopt
                                    : servers_.nearest_sampled_time(kMaxTimestamp, /*direction=*/-1));
      break;
    case 'p':
      is_paused_ = !is_paused_ && !past_time_;
      refresh();
      break;
    default: break;
  }
}

// A step into a gap goes on to the other side of the gap. A step beyond the last sample goes to the present.
void Screen::step_through_history(int64_t seconds) {
  if (!past_time_ && seconds > 0) return;
  const int direction = seconds < 0 ? -1 : 1;
  const Timestamp present = is_paused_ && snapshot_.is_present ? snapshot_.time : current_time();
  const Timestamp wanted = past_time_.value_or(present) + seconds * kMicrosPerSecond;
  std::optional<Timestamp> time = servers_.nearest_sampled_time(wanted, direction);
  if (time) {
    const int64_t skipped_seconds = std::abs(*time / kMicrosPerSecond - wanted / kMicrosPerSecond);
    const bool has_crossed_gap = past_time_ && skipped_seconds > 0;
    if (has_crossed_gap)
      message_ = fmt::format("Skipped {} in which nothing was sampled.", format_elapsed(skipped_seconds));
  } else if (direction < 0 || !servers_.have_present()) {
    time = servers_.nearest_sampled_time(wanted, -direction);
    message_ = direction < 0 ? "This is the start of the history." : "This is the end of the history.";
    if (!time) return;
  }
  go_to(time);
}

// With several servers, the first one's history decides what a time of day means.
void Screen::go_to_typed_time() {
  std::optional<Timestamp> time;
  servers_.for_each_history([&](const HistorySource& source) {
    if (!time) time = resolve_time(source, typed_time_).time;
  });
  go_to(time);
}

// nullopt is the present.
void Screen::go_to(std::optional<Timestamp> time) {
  if (!time && !servers_.have_present()) return;
  past_time_ = time;
  is_paused_ = false;
  is_snapshot_stale_ = true;
  texts_read_at_ = 0;
  // The rows of the old snapshot must not be selected any more.
  view_lines_ = {};
}

}  // namespace fastpaths
