// Says how much of each counter on the board (our shared memory segment) was counted within a time window
// that ends now.
//
// The counters only hold totals since the last reset. Each second, the collector (our background worker)
// takes a snapshot of them and stores their increases in the activity history. The total for a window is the
// sum of the stored increases, plus the increase since the collector's last snapshot.
#pragma once

#include "history/history_snapshot.h"
#include "pg/containers.h"

namespace fastpaths {

class WindowTotals {
 public:
  // The window starts at `since`, or at the last reset if that is later.
  explicit WindowTotals(Timestamp since);

  Window window() const { return window_; }

  // The time that the totals are really counted from. It can be before the start of the window, because the
  // history has rows of a second or more, and a row cannot be split.
  Timestamp counted_since() const { return counted_since_; }

  // If this is false, the totals are only lower bounds. Either the history had no room to store every
  // counter's increase separately, or the collector's snapshot could not be read.
  bool is_exact() const { return is_exact_; }

  // Each of these takes totals since the last reset, and returns the part that falls into the window.
  Counts counts_in_window(const Counts& since_reset) const;
  uint64_t unattributed_in_window(uint64_t since_reset) const {
    return part_in_window(counter_ids_.id_of_unattributed_overflows(), since_reset);
  }
  template <class Entry>
  uint64_t value_in_window(const Entry& entry, size_t value_index) const {
    return part_in_window(counter_ids_.id_of_table_value(entry.key, value_index), entry.values[value_index]);
  }

  // The part of the activity history that covers the window.
  const HistorySnapshot& history() const { return history_; }

 private:
  uint64_t part_in_window(uint64_t counter_id, uint64_t since_reset) const;
  void add_up_increases();

  Timestamp reset_time_;
  CounterIds counter_ids_;
  Window window_;
  Timestamp counted_since_;
  bool is_exact_ = true;

  // The collector's snapshot must be read before the history, so that the copy of the history has every
  // increase up to the snapshot. The order of these two members ensures that.
  const CounterSnapshot* last_snapshot_;  // null if it is not needed, or could not be read
  HistorySnapshot history_;

  Vector<CounterValue> increases_;  // each counter's increase within the window, sorted by id
};

}  // namespace fastpaths
