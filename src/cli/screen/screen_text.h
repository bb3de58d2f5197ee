// Builds the text of the --watch screen that is not a table: the summary at the top, and the detail view.
#pragma once

#include <deque>

#include "cli/source/live_board.h"

namespace fastpaths {

// Keeps the rate per second of a counter for each of the latest refresh intervals.
class RateHistory {
 public:
  // Ends an interval. `count` is the counter's present value, or nullopt if that is unknown.
  void update(std::optional<uint64_t> count, Timestamp now);

  // Returns the name, the latest rate, and a chart of as many rates as fit in `width`.
  std::string line(std::string_view name, size_t width) const;

 private:
  std::optional<uint64_t> previous_count_;
  Timestamp previous_time_ = 0;
  std::deque<std::optional<double>> rates_;  // oldest first; nullopt for an interval whose rate is unknown
};

// The lines above the list of processes. The numbers are totals over all the servers.
class Summary {
 public:
  static constexpr int kLines = 8;

  void update(const LiveBoards& boards, const std::vector<ProcessRow>& rows);

  // Replaces the texts with a notice that a server is stopping, or restarting after a crash.
  void show_server_unavailable();

  // The first line is a heading. The last line is a warning, or is empty.
  std::array<std::string, kLines> lines(size_t width) const;

 private:
  void update_rates(const std::vector<ServerTotals>& all_totals);

  struct Texts {
    std::string heading;
    std::string connections;
    std::string waits;
    std::string memory;
    std::string warning;
  };

  Texts texts_;
  RateHistory overflows_;  // lock requests that found no free fast-path slot
  RateHistory connects_;
  RateHistory exits_;
};

// Returns the lines of the detail view: the columns of one process, wrapped to `width`, and then the table of
// its latest process titles.
std::vector<std::string> describe_process(const ProcessRow& row, const std::vector<TimedTitle>& titles,
                                          size_t width);

}  // namespace fastpaths
