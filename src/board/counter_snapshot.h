// Counter snapshots let pg_fast_advice() report on a window of time, although the counters and sums on the
// board (our shared memory segment) are cumulative.
//
// A snapshot has the value of each such counter at one moment, under a numeric id. Every second, the
// collector (our sampling background worker) takes a snapshot, and stores the increases since the previous
// snapshot in its activity history. The collector also leaves the snapshot on the board, so that a reader can
// add the increases that are not in the history yet.
#pragma once

#include "board/connection_table.h"
#include "board/diagnoses.h"
#include "lockfree/sort_and_merge.h"

namespace fastpaths {

struct CounterValue {
  uint64_t id;  // from CounterIds
  uint64_t value;
};

// Sorts the values by id, and adds up those that have the same id. Returns how many are left.
inline size_t merge_counter_values(CounterValue* values, size_t count) {
  const auto has_lower_id = [](const CounterValue& a, const CounterValue& b) { return a.id < b.id; };
  const auto has_same_id = [](const CounterValue& a, const CounterValue& b) { return a.id == b.id; };
  const auto add = [](CounterValue& sum, const CounterValue& other) { sum.value += other.value; };
  return sort_and_merge(values, count, has_lower_id, has_same_id, add);
}

// Computes the ids of the values in a snapshot. An id is a hash that includes the time of the last statistics
// reset, so a value from after a reset is never compared with one from before.
class CounterIds {
 public:
  explicit CounterIds(Timestamp stats_reset) : stats_reset_(stats_reset) {}

  // The id of the total of a Counter over all processes. The Counters are treated as the values of one table
  // entry with a dummy key.
  uint64_t id_of_counter(size_t counter) const { return id_of_table_value(/*key=*/uint64_t{0}, counter); }

  // The id of GlobalState::unattributed_overflows, which takes the first index that no Counter uses.
  uint64_t id_of_unattributed_overflows() const { return id_of_counter(kCounterCount); }

  // The id of one value of an entry in the DiagnosisTable or the ConnectionTable. The values of one entry
  // have consecutive ids.
  template <class Key>
  uint64_t id_of_table_value(const Key& key, size_t value_index) const {
    const std::array<uint64_t, 2> key_and_reset{AtomicWords<Key>::hash(key), stats_reset_};
    return AtomicWords<std::array<uint64_t, 2>>::hash(key_and_reset) + value_index;
  }

 private:
  uint64_t stats_reset_;
};

// The values of the ConnectionTable that a snapshot includes.
constexpr std::array<ConnectionValue, 4> kConnectionValuesInSnapshot{
    kSessionsStarted, kSessionConnectMicros, kSessionExitMicros, kSessionTransactions};

// The number of cells in the DiagnosisTable, including those of its stripes.
constexpr size_t kDiagnosisCells = kMaxDiagnoses + kStripeCount * kDiagnosesPerStripe;

// A snapshot has room for every Counter, for unattributed_overflows, and for every cell of the two tables.
constexpr size_t kMaxCounterValues = kCounterCount + 1 + kDiagnosisCells * kDiagnosisSumCount +
                                     kMaxConnectionKeys * kConnectionValuesInSnapshot.size();

struct CounterSnapshot {
  // Calls visit(id, increase) for each value that has changed since the `earlier` snapshot.
  template <class Visit>
  void for_each_increase(const CounterSnapshot& earlier, Visit visit) const {
    size_t earlier_index = 0;
    for (size_t i = 0; i < count; ++i) {
      const auto [id, value] = values[i];
      while (earlier_index < earlier.count && earlier.values[earlier_index].id < id) ++earlier_index;
      const bool is_in_earlier = earlier_index < earlier.count && earlier.values[earlier_index].id == id;
      const uint64_t earlier_value = is_in_earlier ? earlier.values[earlier_index].value : 0;
      if (value > earlier_value) {
        visit(id, value - earlier_value);
      } else if (value < earlier_value) {
        // The entry was evicted from its table, and has started again from zero.
        visit(id, value);
      }
    }
  }

  Timestamp taken_at;
  size_t count;                                        // how many elements of `values` are in use
  std::array<CounterValue, kMaxCounterValues> values;  // sorted by id; counters that are zero are left out
};

// The collector's latest snapshot, on the board. The collector stores it together with the activity history,
// so a reader uses GlobalState::history_changes to get a consistent copy.
class SharedCounterSnapshot {
 public:
  void store(const CounterSnapshot& snapshot) {
    taken_at_.set(snapshot.taken_at);
    count_.set(snapshot.count);
    for (size_t i = 0; i < snapshot.count; ++i) values_[i].store(snapshot.values[i]);
  }

  void load(CounterSnapshot& snapshot) const {
    snapshot.taken_at = taken_at_.get();
    snapshot.count = std::min<size_t>(count_.get(), kMaxCounterValues);
    for (size_t i = 0; i < snapshot.count; ++i) values_[i].load(snapshot.values[i]);
  }

 private:
  AtomicValue<Timestamp> taken_at_;
  AtomicValue<uint64_t> count_;
  std::array<AtomicWords<CounterValue>, kMaxCounterValues> values_;
};

}  // namespace fastpaths
