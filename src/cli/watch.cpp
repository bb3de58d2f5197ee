// See watch.h.
#include "cli/watch.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "cli/report.h"
#include "cli/screen.h"
#include "cli/terminal.h"

namespace fastpaths {
namespace {

using Clock = std::chrono::steady_clock;

// Sleeps until the next interval, and no longer than the postmasters live. Its descriptors last until exit.
class Sleeper {
 public:
  enum class Woken { kByTime, kByUser, kByClosedOutput };

  Sleeper(const std::vector<Server>& servers, double seconds, bool hears_keys)
      : servers_(servers),
        interval_(std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds))) {
    for (const Server& server : servers) {
      const auto pidfd = static_cast<int>(syscall(SYS_pidfd_open, server.postmaster(), 0));
      if (pidfd < 0 && errno != ESRCH)
        throw Failure("cannot watch the postmaster: pidfd_open: {}", strerror(errno));
      // Only now: the pid might have passed to another process before we opened it.
      if (pidfd < 0 || !server.is_running()) throw gone(server);
      watched_.push_back({pidfd, POLLIN, 0});
    }
    watched_.push_back({STDOUT_FILENO, 0, 0});
    watched_.push_back({hears_keys ? STDIN_FILENO : -1, POLLIN, 0});

    // A resize is let through only while we sleep, so none can slip in between a look at the keys and the
    // sleep.
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, &while_asleep_);
  }

  Woken sleep() {
    const int64_t left = std::chrono::nanoseconds(std::max(due_ - Clock::now(), Clock::duration{})).count();
    const timespec timeout{left / 1'000'000'000, left % 1'000'000'000};
    for (pollfd& watched : watched_) watched.revents = 0;
    const int ready = ppoll(watched_.data(), watched_.size(), &timeout, &while_asleep_);
    for (size_t i = 0; i < servers_.size(); ++i)
      if (watched_[i].revents != 0) throw gone(servers_[i]);
    if (watched_[servers_.size()].revents != 0 || (watched_.back().revents & ~POLLIN) != 0)
      return Woken::kByClosedOutput;
    if (ready != 0) return Woken::kByUser;
    // After a pause, such as a stop by Ctrl-Z, the missed intervals are not made up for.
    due_ += interval_;
    if (due_ < Clock::now()) due_ = Clock::now() + interval_;
    return Woken::kByTime;
  }

 private:
  static Failure gone(const Server& server) {
    return Failure("the server of {} is gone: its postmaster (PID {}) has exited", server.data_directory(),
                   server.postmaster());
  }

  const std::vector<Server>& servers_;
  Clock::duration interval_;
  Clock::time_point due_ = Clock::now();
  std::vector<pollfd> watched_;  // the postmasters, the output, the keyboard
  sigset_t while_asleep_{};
};

bool follow_restarts(std::vector<Server>& servers) {
  return std::all_of(servers.begin(), servers.end(), follow_restart);
}

void watch_on_screen(std::vector<Server>& servers, const Options& options) {
  Sleeper sleeper(servers, options.watch_seconds, isatty(STDIN_FILENO) != 0);
  Screen screen(options);
  for (Sleeper::Woken woken{}; (woken = sleeper.sleep()) != Sleeper::Woken::kByClosedOutput; screen.draw()) {
    if (woken == Sleeper::Woken::kByTime)
      follow_restarts(servers) ? screen.sample(servers) : screen.lose_sight();
    else if (!screen.read_keys())
      return;
  }
}

void watch_in_lines(std::vector<Server>& servers, const Options& options) {
  Sleeper sleeper(servers, options.watch_seconds, false);
  for (Sleeper::Woken woken{}; (woken = sleeper.sleep()) != Sleeper::Woken::kByClosedOutput;)
    if (woken == Sleeper::Woken::kByTime && follow_restarts(servers))
      print(make_report(servers, options).text + (options.json ? "" : "\n"));
}

}  // namespace

ExitStatus watch(std::vector<Server>& servers, const Options& options) {
  const bool live = isatty(STDOUT_FILENO) != 0 && options.report == Report::kProcesses && !options.json;
  (live ? watch_on_screen : watch_in_lines)(servers, options);
  return kSuccess;
}

}  // namespace fastpaths
