// Contains the two loops of --watch. A process listing on a terminal is shown as an interactive screen. Any
// other report, or any output to a pipe or a file, is printed again at each interval.
#include "cli/screen/watch.h"

#include <chrono>

#include "cli/reports/report.h"
#include "cli/screen/screen.h"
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

// This is false while a server is stopping, or restarting after a crash.
bool are_all_live(const LiveBoards& boards) {
  return std::all_of(boards.begin(), boards.end(), [](const auto& board) { return board->is_live(); });
}

#ifndef WITHOUT_CURSES
void run_interactive_screen(const LiveBoards& boards, const Options& options) {
  RefreshTimer timer(boards, options.watch_seconds, /*wakes_on_key=*/platform::input_is_terminal());
  Screen screen(boards, options.listing);
  while (true) {
    const WakeReason wake_reason = timer.wait();
    if (wake_reason == WakeReason::kOutputClosed) return;
    if (wake_reason == WakeReason::kUserInput) {
      const bool should_continue = screen.read_keys();
      if (!should_continue) return;
    } else if (are_all_live(boards)) {
      screen.update();
    } else {
      screen.show_server_unavailable();
    }
    screen.draw();
  }
}
#endif

void print_repeatedly(const LiveBoards& boards, const Options& options) {
  RefreshTimer timer(boards, options.watch_seconds, /*wakes_on_key=*/false);
  CpuMeter meter;
  while (true) {
    const WakeReason wake_reason = timer.wait();
    if (wake_reason == WakeReason::kOutputClosed) return;
    if (wake_reason != WakeReason::kTimedOut || !are_all_live(boards)) continue;
    ReportOutput output = make_live_report(boards, options, &meter);
    // An empty line separates the reports, except in JSON, where each report is one line.
    if (!options.json) output.text += "\n";
    print_report(output);
  }
}

}  // namespace

void watch(const LiveBoards& boards, const Options& options) {
#ifndef WITHOUT_CURSES
  if (platform::output_is_terminal() && options.report == ReportType::kProcesses && !options.json) {
    run_interactive_screen(boards, options);
    return;
  }
#endif
  print_repeatedly(boards, options);
}

}  // namespace fastpaths
