// The names of relations that are waited for. The blocker finder asks, and the naming worker answers.
#pragma once

#include "board/blocker_records.h"
#include "lockfree/seqlock.h"

namespace fastpaths {

class RelationNames {
 public:
  // For a wait that began at `since`. Zeroed if there is none, or it is too old to be trusted: tables get
  // renamed.
  RelationName find(const RelationRef& ref, Timestamp since) const {
    const RelationName entry = cells_[place_of(ref)].get();
    return entry.ref == ref && entry.found_at > 0 &&
                   entry.found_at >= std::max<Timestamp>(since, 0) - kTrustedFor
               ? entry
               : RelationName{};
  }

  // Whether it is time to look the name up for that wait. Each wait gets a name that was found after it
  // began.
  bool is_due(const RelationRef& ref, Timestamp since, Timestamp now) const {
    const RelationName entry = cells_[place_of(ref)].get();
    if (!(entry.ref == ref) || predates_clock_step(entry, now)) return true;
    return entry.found_at < since && std::abs(now - entry.asked_at) >= kAskEvery;
  }

  // Whether a worker has just left questions about this database open. It is not for the next to fail at once
  // too.
  bool has_just_failed(uint32_t database, Timestamp now) const {
    return std::any_of(cells_.begin(), cells_.end(), [&](const Seqlock<RelationName>& cell) {
      const RelationName entry = cell.get();
      return entry.ref.database == database && entry.found_at < entry.asked_at &&
             std::abs(now - entry.asked_at) < kAskEvery;
    });
  }

  void ask(const RelationRef& ref, Timestamp now) {
    Seqlock<RelationName>& cell = cells_[place_of(ref)];
    RelationName entry = cell.get();
    if (!(entry.ref == ref) || predates_clock_step(entry, now)) entry = {};
    entry.ref = ref;
    entry.asked_at = now;
    cell.try_store(entry);
  }

  // Calls look_up(RelationName&) for each open question about this database.
  template <class LookUp>
  void answer(uint32_t database, LookUp look_up) {
    for (Seqlock<RelationName>& cell : cells_) {
      RelationName entry = cell.get();
      if (entry.ref.database != database || entry.asked_at <= entry.found_at) continue;
      look_up(entry);
      cell.try_store(entry);
    }
  }

 private:
  static constexpr int64_t kAskEvery = 3 * kMicrosPerSecond;
  static constexpr int64_t kTrustedFor = 10 * kMicrosPerSecond;
  static constexpr size_t kReach = 8;

  // A name that seems to have been found in the future was found before the clock was set back.
  static bool predates_clock_step(const RelationName& entry, Timestamp now) {
    return entry.found_at > now + kAskEvery;
  }

  // Its own cell, or else the one within reach that was asked for longest ago.
  size_t place_of(const RelationRef& ref) const {
    std::pair<Timestamp, size_t> oldest{INT64_MAX, 0};
    const size_t home = AtomicWords<RelationRef>::hash(ref) % cells_.size();
    for (size_t step = 0; step < kReach; ++step) {
      const size_t at = (home + step) % cells_.size();
      const RelationName entry = cells_[at].get();
      if (entry.ref == ref) return at;
      if (entry.asked_at < oldest.first) oldest = {entry.asked_at, at};
    }
    return oldest.second;
  }

  std::array<Seqlock<RelationName>, 256> cells_;
};

}  // namespace fastpaths
