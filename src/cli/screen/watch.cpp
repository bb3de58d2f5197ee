// See watch.h.
#include "cli/screen/watch.h"

#include <chrono>

#include "cli/reports/report.h"
#include "cli/screen/screen.h"
#include "cli/text/output.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

using platform::Woken;
using Clock = std::chrono::steady_clock;

// Nothing wakes us when a postmaster lets go of its board.
constexpr Clock::duration kLongestSleep = std::chrono::milliseconds(250);

// Sleeps until the next interval, and follows the postmasters meanwhile.
class Sleeper {
 public:
  Sleeper(const LiveBoards& boards, double seconds, bool hears_keys)
      : boards_(boards),
        interval_(std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds))),
        hears_keys_(hears_keys) {}

  Woken sleep() {
    do {
      const Woken woken = platform::wait_for_user(
          std::clamp(due_ - Clock::now(), Clock::duration{}, kLongestSleep), hears_keys_);
      if (woken != Woken::kByTime) return woken;
      for (const auto& source : boards_) source->reopen_if_restarted();
    } while (Clock::now() < due_);
    // After a pause, such as a stop by Ctrl-Z, the missed intervals are not made up for.
    due_ += interval_;
    if (due_ < Clock::now()) due_ = Clock::now() + interval_;
    return Woken::kByTime;
  }

 private:
  const LiveBoards& boards_;
  Clock::duration interval_;
  bool hears_keys_;
  Clock::time_point due_ = Clock::now();
};

bool are_current(const LiveBoards& boards) {
  return std::all_of(boards.begin(), boards.end(), [](const auto& source) { return source->is_live(); });
}

#ifndef WITHOUT_CURSES
void watch_on_screen(const LiveBoards& boards, const Options& options) {
  Sleeper sleeper(boards, options.watch_seconds, platform::input_is_terminal());
  Screen screen(boards, options.listing);
  for (Woken woken{}; (woken = sleeper.sleep()) != Woken::kByClosedOutput; screen.draw()) {
    if (woken == Woken::kByTime)
      are_current(boards) ? screen.update() : screen.show_server_unavailable();
    else if (!screen.read_keys())
      return;
  }
}
#endif

void watch_in_lines(const LiveBoards& boards, const Options& options) {
  Sleeper sleeper(boards, options.watch_seconds, false);
  CpuMeter meter;
  for (Woken woken{}; (woken = sleeper.sleep()) != Woken::kByClosedOutput;) {
    if (woken != Woken::kByTime || !are_current(boards)) continue;
    ReportOutput output = make_live_report(boards, options, &meter);
    if (!options.json) output.text += "\n";
    print_report(output);
  }
}

}  // namespace

ExitStatus watch(const LiveBoards& boards, const Options& options) {
#ifndef WITHOUT_CURSES
  if (platform::output_is_terminal() && options.report == ReportType::kProcesses && !options.json)
    return watch_on_screen(boards, options), kSuccess;
#endif
  watch_in_lines(boards, options);
  return kSuccess;
}

}  // namespace fastpaths
