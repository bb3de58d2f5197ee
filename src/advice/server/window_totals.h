// What has been counted from some moment until now, as board/readings.h makes possible.
#pragma once

#include "history/history_snapshot.h"
#include "pg/containers.h"

namespace fastpaths {

class WindowTotals {
 public:
  // It goes back no further than the last reset.
  explicit WindowTotals(Timestamp since);

  Window window() const { return window_; }

  // Where the past is kept only in wider stretches, this is before the window.
  Timestamp counted_since() const { return counted_since_; }

  // Otherwise the past has had no room for all, and the following are lower bounds.
  bool is_exact() const { return is_exact_; }

  // Each is given the sums since the last reset.
  Counts counts(const Counts& all) const;
  uint64_t unattributed(uint64_t all) const { return part_of(ids_.of_unattributed(), all); }

  template <class Entry>
  uint64_t value(const Entry& entry, size_t which) const {
    return part_of(ids_.of(entry.key, which), entry.values[which]);
  }

  const HistorySnapshot& history() const { return history_; }

 private:
  uint64_t part_of(uint64_t id, uint64_t all) const;
  void add_up_growth();

  Timestamp reset_;
  CounterIds ids_;
  Window window_;
  Timestamp counted_since_;
  bool is_exact_ = true;
  const CounterSnapshot* last_reading_;  // before the past, which then has all that went before it
  HistorySnapshot history_;
  Vector<CounterValue> growth_;
};

}  // namespace fastpaths
