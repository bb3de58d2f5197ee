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
  Sleeper(const Sources& sources, double seconds, bool hears_keys)
      : sources_(sources),
        interval_(std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds))),
        hears_keys_(hears_keys) {}

  Woken sleep() {
    do {
      const Woken woken = platform::wait_for_user(
          std::clamp(due_ - Clock::now(), Clock::duration{}, kLongestSleep), hears_keys_);
      if (woken != Woken::kByTime) return woken;
      for (const auto& source : sources_) source->follow();
    } while (Clock::now() < due_);
    // After a pause, such as a stop by Ctrl-Z, the missed intervals are not made up for.
    due_ += interval_;
    if (due_ < Clock::now()) due_ = Clock::now() + interval_;
    return Woken::kByTime;
  }

 private:
  const Sources& sources_;
  Clock::duration interval_;
  bool hears_keys_;
  Clock::time_point due_ = Clock::now();
};

bool are_current(const Sources& sources) {
  return std::all_of(sources.begin(), sources.end(), [](const auto& source) { return source->is_current(); });
}

#ifndef WITHOUT_CURSES
void watch_on_screen(const Sources& sources, const Request& request) {
  Sleeper sleeper(sources, request.watch_seconds, platform::input_is_terminal());
  Screen screen(sources, request.listing);
  for (Woken woken{}; (woken = sleeper.sleep()) != Woken::kByClosedOutput; screen.draw()) {
    if (woken == Woken::kByTime)
      are_current(sources) ? screen.sample() : screen.lose_sight();
    else if (!screen.read_keys())
      return;
  }
}
#endif

void watch_in_lines(const Sources& sources, const Request& request) {
  Sleeper sleeper(sources, request.watch_seconds, false);
  CpuMeter meter;
  for (Woken woken{}; (woken = sleeper.sleep()) != Woken::kByClosedOutput;) {
    if (woken != Woken::kByTime || !are_current(sources)) continue;
    Output output = make_report(sources, request, &meter);
    if (!request.json) output.text += "\n";
    show(output);
  }
}

}  // namespace

ExitStatus watch(const Sources& sources, const Request& request) {
#ifndef WITHOUT_CURSES
  if (platform::output_is_terminal() && request.report == Report::kProcesses && !request.json)
    return watch_on_screen(sources, request), kSuccess;
#endif
  watch_in_lines(sources, request);
  return kSuccess;
}

}  // namespace fastpaths
