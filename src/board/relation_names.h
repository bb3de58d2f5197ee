// A small cache in shared memory holds the names of the relations that processes are waiting for.
//
// Reading a name needs a connection to the relation's database, which neither the blocker finder (our worker
// that finds who blocks whom) nor the pg_fastps program has. So the blocker finder stores a request here, and
// starts a short-lived "naming worker" in that database to answer it. Tables are often renamed during the
// very migrations that cause long waits, so a name is looked up again for each long wait. Short waits can
// occur all the time on a healthy server, so they make do with a name that is up to two minutes old.
#pragma once

#include "board/blocker_records.h"
#include "lockfree/seqlock.h"

namespace fastpaths {

class RelationNames {
 public:
  // Returns the name to show for a wait that began at `wait_start`. The result is zeroed if the name is not
  // cached, or was looked up too long before the wait.
  RelationName find(const RelationRef& relation, Timestamp wait_start) const {
    const RelationName entry = cells_[cell_index_for(relation)].get();
    // Clamping at zero keeps the subtraction from overflowing, whatever `wait_start` is.
    const Timestamp oldest_usable = std::max<Timestamp>(wait_start, 0) - kMaxAgeAtWaitStart;
    const bool is_usable =
        entry.relation == relation && entry.found_at > 0 && entry.found_at >= oldest_usable;
    return is_usable ? entry : RelationName{};
  }

  // For a short wait, callers pass this time as `wait_start`, so that an older name is accepted.
  static Timestamp start_for_short_wait(Timestamp wait_start, bool is_for_lookup) {
    constexpr int64_t kMinute = 60 * kMicrosPerSecond;
    return std::max<Timestamp>(wait_start, 0) - (is_for_lookup ? kMinute : 2 * kMinute);
  }

  // Whether the name should be requested now, for a wait that began at `wait_start`.
  bool needs_lookup(const RelationRef& relation, Timestamp wait_start, Timestamp now) const {
    const RelationName entry = cells_[cell_index_for(relation)].get();
    if (!is_valid_entry_for(entry, relation, now)) return true;
    return entry.found_at < wait_start && !was_requested_recently(entry, now);
  }

  // Whether the last naming worker for this database has left a recent request unanswered. Another worker
  // would probably fail too, so the caller does not start one yet.
  bool has_recent_unanswered_request(uint32_t database, Timestamp now) const {
    return std::any_of(cells_.begin(), cells_.end(), [&](const Seqlock<RelationName>& cell) {
      const RelationName entry = cell.get();
      return is_unanswered_in(entry, database) && was_requested_recently(entry, now);
    });
  }

  // Stores a request. A name that is already cached stays available until the request is answered.
  void request(const RelationRef& relation, Timestamp now) {
    Seqlock<RelationName>& cell = cells_[cell_index_for(relation)];
    RelationName entry = cell.get();
    if (!is_valid_entry_for(entry, relation, now)) entry = {};
    entry.relation = relation;
    entry.requested_at = now;
    cell.try_store(entry);
  }

  // Calls look_up(RelationName&) for each unanswered request about this database, and stores the result.
  template <class LookUp>
  void answer_requests(uint32_t database, LookUp look_up) {
    for (Seqlock<RelationName>& cell : cells_) {
      RelationName entry = cell.get();
      if (!is_unanswered_in(entry, database)) continue;
      look_up(entry);
      cell.try_store(entry);
    }
  }

 private:
  static constexpr int64_t kMinRequestInterval = 3 * kMicrosPerSecond;  // for one relation
  static constexpr int64_t kMaxAgeAtWaitStart = 10 * kMicrosPerSecond;  // of a name that find() returns
  static constexpr size_t kCellCount = 256;
  static constexpr size_t kMaxProbes = 8;

  // Whether the entry is about this relation, and does not seem to come from the future. An entry that is
  // more than kMinRequestInterval ahead of `now` was made before the system clock was set back.
  static bool is_valid_entry_for(const RelationName& entry, const RelationRef& relation, Timestamp now) {
    return entry.relation == relation && entry.found_at <= now + kMinRequestInterval;
  }

  static bool is_unanswered_in(const RelationName& entry, uint32_t database) {
    return entry.relation.database == database && entry.found_at < entry.requested_at;
  }

  static bool was_requested_recently(const RelationName& entry, Timestamp now) {
    return std::abs(now - entry.requested_at) < kMinRequestInterval;
  }

  // Finds the relation's cell by linear probing. If the relation has none, this returns the probed cell with
  // the oldest request, which is the one to replace.
  size_t cell_index_for(const RelationRef& relation) const {
    const size_t first_index = AtomicWords<RelationRef>::hash(relation) % kCellCount;
    size_t oldest_index = 0;
    Timestamp oldest_request = INT64_MAX;
    for (size_t i = 0; i < kMaxProbes; ++i) {
      const size_t index = (first_index + i) % kCellCount;
      const RelationName entry = cells_[index].get();
      if (entry.relation == relation) return index;
      if (entry.requested_at < oldest_request) {
        oldest_request = entry.requested_at;
        oldest_index = index;
      }
    }
    return oldest_index;
  }

  std::array<Seqlock<RelationName>, kCellCount> cells_;
};

}  // namespace fastpaths
