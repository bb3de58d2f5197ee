// Contains the two loops of --watch. The processes or the blockers on a terminal are shown as an interactive
// screen. Any other report, or any output to a pipe or a file, is printed again at each interval.
#include "cli/screen/watch.h"

#include <chrono>

#include "cli/history/requested_time.h"
#include "cli/reports/report.h"
#include "cli/screen/screen.h"
#include "cli/source/discovery.h"
#include "cli/text/memory_scope.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

using platform::WakeReason;
using Clock = std::chrono::steady_clock;

// No event announces that a postmaster has exited or has replaced its board (the extension's shared memory
// segment), so we poll at this interval.
constexpr Clock::duration kServerCheckInterval = std::chrono::milliseconds(250);

// Times the refreshes. The first one is due immediately.
class RefreshTimer {
 public:
  RefreshTimer(const LiveBoards& boards, double interval_seconds, bool wakes_on_key)
      : boards_(boards),
        interval_(
            std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(interval_seconds))),
        wakes_on_key_(wakes_on_key) {}

  // Sleeps until the next refresh is due, the user presses a key or resizes the terminal, or the output is
  // closed. The result kTimedOut means that a refresh is due. While it sleeps, it switches to the new board
  // of any server that restarts after a crash. Throws if a postmaster has exited.
  WakeReason wait() {
    do {
      const Clock::duration timeout =
          std::clamp(next_refresh_ - Clock::now(), Clock::duration::zero(), kServerCheckInterval);
      const WakeReason wake_reason = platform::wait_for_user(timeout, wakes_on_key_);
      if (wake_reason != WakeReason::kTimedOut) return wake_reason;
      for (const auto& board : boards_) board->reopen_if_restarted();
    } while (Clock::now() < next_refresh_);

    // Refreshes that were missed, for example while the program was suspended by Ctrl-Z, are skipped.
    next_refresh_ += interval_;
    if (next_refresh_ < Clock::now()) next_refresh_ = Clock::now() + interval_;
    return WakeReason::kTimedOut;
  }

 private:
  const LiveBoards& boards_;
  Clock::duration interval_;
  bool wakes_on_key_;
  Clock::time_point next_refresh_ = Clock::now();
};

#ifdef WITHOUT_CURSES
bool can_show_screen() { return false; }
void run_interactive_screen(const WatchedServers& /*servers*/, const Options& /*options*/,
                            std::optional<Timestamp> /*time*/) {}
#else
bool can_show_screen() { return platform::output_is_terminal(); }

// `time` is where the screen starts in the history, or nullopt for the present.
void run_interactive_screen(const WatchedServers& servers, const Options& options,
                            std::optional<Timestamp> time) {
  RefreshTimer timer(servers.boards(), options.watch_seconds, /*wakes_on_key=*/platform::input_is_terminal());
  Terminal terminal;
  Screen screen(servers, options, time);
  while (true) {
    const WakeReason wake_reason = timer.wait();
    if (wake_reason == WakeReason::kOutputClosed) return;
    if (wake_reason == WakeReason::kTimedOut) screen.refresh();
    while (const std::optional<int> key = terminal.read_key()) {
      if (!screen.handle_key(*key)) return;
      if (Screen::needs_render_after(*key)) terminal.draw(screen.render(terminal.width(), terminal.height()));
    }
    terminal.draw(screen.render(terminal.width(), terminal.height()));
  }
}
#endif

// Returns no board if the history is to be read from a file, or from a server that is not running.
LiveBoards find_boards_for_history(const Options& options) {
  LiveBoards boards;
  if (!options.from_file.empty() || !find_history(options.data_directory)->is_live()) return boards;
  boards.push_back(find_running_server(options.data_directory));
  if (options.no_query_text) boards.front()->hide_query_text();
  return boards;
}

void print_repeatedly(const WatchedServers& servers, const Options& options) {
  const LiveBoards& boards = servers.boards();
  RefreshTimer timer(boards, options.watch_seconds, /*wakes_on_key=*/false);
  UsageMeter meter;
  while (true) {
    const WakeReason wake_reason = timer.wait();
    if (wake_reason == WakeReason::kOutputClosed) return;
    if (wake_reason != WakeReason::kTimedOut || !servers.are_all_live()) continue;
    const TemporaryMemoryScope scope;
    ReportOutput output = make_live_report(boards, options, &meter);
    // An empty line separates the reports, except in JSON, where each report is one line.
    if (!options.json) output.text += "\n";
    print_report(output);
  }
}

}  // namespace

void watch(const LiveBoards& boards, const Options& options) {
  const WatchedServers servers(boards, options);
  const bool has_view = options.report == ReportType::kProcesses || options.report == ReportType::kBlockers;
  if (can_show_screen() && has_view && !options.json) {
    run_interactive_screen(servers, options, /*time=*/std::nullopt);
  } else {
    print_repeatedly(servers, options);
  }
}

void watch_history(const Options& options) {
  if (!can_show_screen())
    throw Failure(
        "--watch can show the activity history only on the screen of a terminal, and not on Windows");
  const LiveBoards boards = find_boards_for_history(options);
  const WatchedServers servers(boards, options);
  std::optional<Timestamp> time = servers.nearest_sampled_time(kMaxTimestamp, /*direction=*/-1);
  if (!options.at.empty())
    servers.for_each_history(
        [&](const HistorySource& source) { time = resolve_time(source, options.at).time; });
  if (!time) throw Failure("the history is still empty");
  run_interactive_screen(servers, options, time);
}

}  // namespace fastpaths
