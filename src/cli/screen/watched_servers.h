// Gives the screen of --watch its servers. These are either running servers, which have a present and a
// history, or one history that is read from a file or from a stopped server.
#pragma once

#include "cli/reports/options.h"
#include "cli/source/live_board.h"

namespace fastpaths {

class WatchedServers {
 public:
  // If `boards` is empty, the history is that of --from or -D. Both arguments must outlive this object.
  WatchedServers(const LiveBoards& boards, const Options& options) : boards_(boards), options_(options) {}

  const LiveBoards& boards() const { return boards_; }
  bool have_present() const { return !boards_.empty(); }

  // This is false while a server is stopping, or restarting after a crash.
  bool are_all_live() const;

  // A file is open only during the call, because a reader that stayed would keep the recorder's log growing.
  void for_each_history(const std::function<void(const HistorySource&)>& visit) const;

  // Returns the middle of the sampled second that is nearest to `time`, and that is not on the other side of
  // it. `direction` is -1 to look back, or 1 to look forward.
  std::optional<Timestamp> nearest_sampled_time(Timestamp time, int direction) const;

 private:
  const LiveBoards& boards_;
  const Options& options_;
};

}  // namespace fastpaths
