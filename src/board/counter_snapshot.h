// Lets sums that run from the last reset be told for a window of time.
//
// A reading is all those sums at one moment, each under an id. The collector takes one each second, adds the
// growth since the one before to the past, and leaves it on the board for a reader to go on from.
#pragma once

#include "board/connection_table.h"
#include "board/diagnoses.h"

namespace fastpaths {

struct CounterValue {
  uint64_t id;
  uint64_t value;
};

// Sorts them by id, and adds up those of one id. Returns how many are left.
size_t merge_counter_values(CounterValue* amounts, size_t count);

constexpr std::array<ConnectionValue, 4> kReadConnectionValues{kConnected, kConnectTime, kExitTime,
                                                               kSessionTransactions};
constexpr size_t kMaxCounterValues = kCounters + 1 +
                                     (kMaxDiagnoses + kStripes * kDiagnosesOfStripe) * kDiagnosisSums +
                                     kMaxConnectionKeys * kReadConnectionValues.size();

// A reset changes them all.
class CounterIds {
 public:
  explicit CounterIds(Timestamp reset) : reset_(reset) {}

  uint64_t of_counter(size_t counter) const { return of(uint64_t{0}, counter); }
  uint64_t of_unattributed() const { return of_counter(kCounters); }

  template <class Key>
  uint64_t of(const Key& key, size_t value) const {
    using Parts = std::array<uint64_t, 2>;
    return AtomicWords<Parts>::hash({AtomicWords<Key>::hash(key), reset_}) + value;
  }

 private:
  uint64_t reset_;
};

// Its amounts are sorted by id, and none is zero.
struct CounterSnapshot {
  // Calls visit(id, growth) for each amount that has grown.
  template <class Visit>
  void for_each_increase(const CounterSnapshot& before, Visit visit) const {
    size_t old = 0;
    for (size_t i = 0; i < count; ++i) {
      const auto [id, value] = amounts[i];
      while (old < before.count && before.amounts[old].id < id) ++old;
      const uint64_t was = old < before.count && before.amounts[old].id == id ? before.amounts[old].value : 0;
      // One that has fallen has lost its cell, and begun again.
      if (value != was) visit(id, value > was ? value - was : value);
    }
  }

  Timestamp at;
  size_t count;
  std::array<CounterValue, kMaxCounterValues> amounts;
};

// It changes only during a move of the past.
class SharedCounterSnapshot {
 public:
  void store(const CounterSnapshot& snapshot);
  void load(CounterSnapshot& snapshot) const;

 private:
  AtomicValue<Timestamp> at_;
  AtomicValue<uint64_t> count_;
  std::array<AtomicWords<CounterValue>, kMaxCounterValues> amounts_;
};

}  // namespace fastpaths
