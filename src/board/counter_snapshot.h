// The counters and sums on the board (our shared memory segment) are cumulative, but the activity history
// stores how much they have grown in each second. A snapshot has the value of each such counter at one
// moment, under a numeric id. history/counter_increases.h takes the snapshots.
//
// The collector (our sampling background worker) leaves its latest snapshot on the board. So a restarted
// collector can continue, and a reader can add the increases that are not in the history yet.
#pragma once

#include "board/connection_table.h"
#include "board/diagnoses.h"
#include "board/error_table.h"
#include "board/limit_records.h"

namespace fastpaths {

struct CounterValue {
  uint64_t id;
  uint64_t value;
};

// The values of the ConnectionTable that a snapshot includes.
constexpr std::array<ConnectionValue, 5> kConnectionValuesInSnapshot{kSessionsStarted, kSessionConnectMicros,
                                                                     kSessionExitMicros, kSessionTransactions,
                                                                     kSessionsWithoutTransactionCount};

// The number of cells in the DiagnosisTable, including those of its stripes.
constexpr size_t kDiagnosisCells = kMaxDiagnoses + kStripeCount * kDiagnosesPerStripe;

// A snapshot has room for every Counter, for every cell of the three tables, and for a few totals.
constexpr size_t kMaxCounterValues = kCounterCount + kDiagnosisCells * kDiagnosisSumCount +
                                     kMaxConnectionKeys * kConnectionValuesInSnapshot.size() + kMaxErrorKeys +
                                     kMaxLimitKeys * LimitGroup::kSumCount + 3;

struct CounterSnapshot {
  // Returns zero if the snapshot does not have the id.
  uint64_t value_of(uint64_t id) const {
    const CounterValue* const end = values.data() + count;
    const CounterValue* found =
        std::partition_point(values.data(), end, [&](const CounterValue& other) { return other.id < id; });
    return found != end && found->id == id ? found->value : 0;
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
