// Builds the text of the --watch screen that is not a table: the summary at the top, and the detail view.
#pragma once

#include <deque>

#include "cli/source/live_board.h"

namespace fastpaths {

// A counter's rate over the latest intervals.
class RateHistory {
 public:
  void update(std::optional<uint64_t> count, Timestamp now);
  std::string line(std::string_view name, size_t width) const;

 private:
  std::optional<uint64_t> count_;
  Timestamp sampled_at_ = 0;
  std::deque<double> rates_;  // negative where unknown
};

class Summary {
 public:
  static constexpr int kLines = 8;

  void update(const LiveBoards& boards, const std::vector<ProcessRow>& rows);
  void show_server_unavailable();

  // The first is a heading, and the last a caveat or empty.
  std::array<std::string, kLines> lines(size_t width) const;

 private:
  struct Texts {
    std::string heading, connections, waits, memory, warning;
  } texts_;
  RateHistory overflows_;
  RateHistory connects_;
  RateHistory exits_;
};

// The detail view: everything that is known about one process, in lines of at most `width` characters.
std::vector<std::string> describe_process(const ProcessRow& row, const std::vector<TimedTitle>& titles,
                                          size_t width);

}  // namespace fastpaths
