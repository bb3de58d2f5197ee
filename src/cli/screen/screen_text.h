// The lines at the top of the live screen.
#pragma once

#include <deque>

#include "cli/source/source.h"

namespace fastpaths {

// A counter's rate over the latest intervals.
class Trend {
 public:
  void sample(std::optional<uint64_t> count, Timestamp now);
  std::string line(std::string_view name, size_t width) const;

 private:
  std::optional<uint64_t> count_;
  Timestamp sampled_at_ = 0;
  std::deque<double> rates_;  // negative where unknown
};

class Summary {
 public:
  static constexpr int kLines = 8;

  void sample(const Sources& sources, const std::vector<Row>& rows);
  void lose_sight();

  // The first is a heading, and the last a caveat or empty.
  std::array<std::string, kLines> lines(size_t width) const;

 private:
  struct Texts {
    std::string heading, connections, waits, memory, caveat;
  } texts_;
  Trend overflows_;
  Trend connects_;
  Trend exits_;
};

}  // namespace fastpaths
