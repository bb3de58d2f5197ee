// The live screen of --watch.
#pragma once

#include <deque>

#include "cli/ps/listing.h"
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

// Has the terminal for as long as it lives.
class Screen {
 public:
  explicit Screen(const Listing& listing);
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  void sample(const Sources& sources);
  void lose_sight();

  // False when the user wants to leave.
  bool read_keys();

  void draw();

 private:
  void sort_by_neighbour(int step);
  void arrange();

  Listing listing_;
  bool reads_keys_;
  std::string heading_;
  std::string connections_;
  std::string caveat_;
  Trend overflows_;
  Trend exits_;
  std::vector<Row> rows_;
  int first_shown_ = 0;
};

}  // namespace fastpaths
