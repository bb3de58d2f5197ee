// See watch.h.
#include "cli/screen/watch.h"

#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "cli/reports/report.h"
#include "cli/screen/screen.h"
#include "cli/text/terminal.h"

namespace fastpaths {
namespace {

using Clock = std::chrono::steady_clock;

// Nothing wakes us when a postmaster lets go of its board.
constexpr Clock::duration kLongestSleep = std::chrono::milliseconds(250);

// Sleeps until the next interval, and follows the postmasters meanwhile.
class Sleeper {
 public:
  enum class Woken { kByTime, kByUser, kByClosedOutput };

  Sleeper(std::vector<Server>& servers, double seconds, bool hears_keys)
      : servers_(servers),
        interval_(std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds))),
        watched_{{{STDOUT_FILENO, 0, 0}, {hears_keys ? STDIN_FILENO : -1, POLLIN, 0}}} {
    // A resize is let through only while we sleep, so none can slip in between a look at the keys and the
    // sleep.
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, &while_asleep_);
  }

  Woken sleep() {
    do {
      const Clock::duration left = std::clamp(due_ - Clock::now(), Clock::duration{}, kLongestSleep);
      const timespec timeout{0, std::chrono::nanoseconds(left).count()};
      for (pollfd& watched : watched_) watched.revents = 0;
      const int ready = ppoll(watched_.data(), watched_.size(), &timeout, &while_asleep_);
      if (watched_[0].revents != 0 || (watched_[1].revents & ~POLLIN) != 0) return Woken::kByClosedOutput;
      if (ready != 0) return Woken::kByUser;
      for (Server& server : servers_) follow_postmaster(server);
    } while (Clock::now() < due_);
    // After a pause, such as a stop by Ctrl-Z, the missed intervals are not made up for.
    due_ += interval_;
    if (due_ < Clock::now()) due_ = Clock::now() + interval_;
    return Woken::kByTime;
  }

 private:
  std::vector<Server>& servers_;
  Clock::duration interval_;
  Clock::time_point due_ = Clock::now();
  std::array<pollfd, 2> watched_;  // the output, the keyboard
  sigset_t while_asleep_{};
};

bool are_running(const std::vector<Server>& servers) {
  return std::all_of(servers.begin(), servers.end(),
                     [](const Server& server) { return server.is_running(); });
}

void watch_on_screen(std::vector<Server>& servers, const Options& options) {
  Sleeper sleeper(servers, options.watch_seconds, isatty(STDIN_FILENO) != 0);
  Screen screen(options);
  for (Sleeper::Woken woken{}; (woken = sleeper.sleep()) != Sleeper::Woken::kByClosedOutput; screen.draw()) {
    if (woken == Sleeper::Woken::kByTime)
      are_running(servers) ? screen.sample(servers) : screen.lose_sight();
    else if (!screen.read_keys())
      return;
  }
}

void watch_in_lines(std::vector<Server>& servers, const Options& options) {
  Sleeper sleeper(servers, options.watch_seconds, false);
  for (Sleeper::Woken woken{}; (woken = sleeper.sleep()) != Sleeper::Woken::kByClosedOutput;) {
    if (woken != Sleeper::Woken::kByTime || !are_running(servers)) continue;
    Output output = make_report(servers, options);
    if (!options.json) output.text += "\n";
    show(output);
  }
}

}  // namespace

ExitStatus watch(std::vector<Server>& servers, const Options& options) {
  const bool live = isatty(STDOUT_FILENO) != 0 && options.report == Report::kProcesses && !options.json;
  (live ? watch_on_screen : watch_in_lines)(servers, options);
  return kSuccess;
}

}  // namespace fastpaths
