// Adds up the time that was lost to one cause, and decides whether that loss is serious. Every busy server
// waits all the time, so the loss is compared with the work that the server did in the same seconds.
#pragma once

#include "history/history_data.h"

namespace fastpaths {

// The time for which a wait, an idle time or a transaction must last to count as long.
constexpr uint64_t kLongMs = kLongWaitTime / 1000;

// The set of seconds in which something was seen.
class Periods {
 public:
  void add(RowTime time);
  void add(const Periods& other);
  void add_second_of(Timestamp time) { add({time / kMicrosPerSecond, /*duration_seconds=*/1}); }

  bool empty() const { return periods_.empty(); }
  bool overlaps(RowTime time) const { return shared_seconds(time) != 0; }
  int64_t shared_seconds(RowTime time) const;
  uint64_t total_seconds() const;

  // These two need a set that is not empty.
  Timestamp first() const { return periods_.front().start(); }
  Timestamp last() const { return periods_.back().end(); }

  // The periods are in order, and do not touch each other.
  const TempVector<RowTime>& list() const { return periods_; }

 private:
  TempVector<RowTime> periods_;
};

struct LostTime {
  uint64_t ms = 0;
  Periods periods;

  void add(RowTime time, uint64_t lost_ms) {
    ms += lost_ms;
    periods.add(time);
  }

  void add(const LostTime& other) {
    ms += other.ms;
    periods.add(other.periods);
  }

  // How many processes waited at a time, on average over the periods.
  double average_waiters() const;
};

// What the whole server did during some periods.
struct ServerLoad {
  double active_ms = 0;
  double transactions = 0;
  bool are_transactions_known = true;
};

class LoadFinder {
 public:
  explicit LoadFinder(const TempVector<TimelineTotals>& timeline);
  ServerLoad during(const Periods& periods) const;

  // The end of the latest row, or zero if there is none.
  Timestamp sampled_until() const { return rows_.empty() ? 0 : rows_.back().end(); }

 private:
  TempVector<TimelineTotals> rows_;  // in the order of their starts
  int64_t longest_row_seconds_ = 1;
};

// Returns a number from 0 to 1.
double share_of_active_time(uint64_t lost_ms, const ServerLoad& load);

// Whether short waits delayed the average transaction noticeably.
bool delays_transactions(const LostTime& lost, const ServerLoad& load);

// Whether several processes spent most of the server's active time in short waits.
bool takes_most_of_the_time(const LostTime& lost, const ServerLoad& load);

// Adds up a number for each key.
template <class Key>
class Tally {
 public:
  using Entry = std::pair<Key, uint64_t>;

  void add(const Key& key, uint64_t amount) { sums_[key] += amount; }
  bool empty() const { return sums_.empty(); }
  size_t size() const { return sums_.size(); }

  // Returns the entries with the largest sums, the largest first.
  TempVector<Entry> largest(size_t limit) const {
    TempVector<Entry> entries(sums_.begin(), sums_.end());
    const auto comes_first = [](const Entry& a, const Entry& b) {
      return a.second != b.second ? a.second > b.second : a.first < b.first;
    };
    std::sort(entries.begin(), entries.end(), comes_first);
    entries.erase(entries.begin() + std::min(limit, entries.size()), entries.end());
    return entries;
  }

  // The tally must not be empty.
  Key top() const { return largest(/*limit=*/1).front().first; }

 private:
  TempMap<Key, uint64_t> sums_;
};

}  // namespace fastpaths
