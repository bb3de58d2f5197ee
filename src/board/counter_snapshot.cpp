// See readings.h.
#include "board/counter_snapshot.h"

namespace fastpaths {

size_t merge_counter_values(CounterValue* amounts, size_t count) {
  std::sort(amounts, amounts + count,
            [](const CounterValue& a, const CounterValue& b) { return a.id < b.id; });
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    if (kept > 0 && amounts[kept - 1].id == amounts[i].id)
      amounts[kept - 1].value += amounts[i].value;
    else
      amounts[kept++] = amounts[i];
  }
  return kept;
}

void SharedCounterSnapshot::store(const CounterSnapshot& snapshot) {
  at_.set(snapshot.at);
  count_.set(snapshot.count);
  for (size_t i = 0; i < snapshot.count; ++i) amounts_[i].store(snapshot.amounts[i]);
}

void SharedCounterSnapshot::load(CounterSnapshot& snapshot) const {
  snapshot.at = at_.get();
  snapshot.count = std::min<size_t>(count_.get(), kMaxCounterValues);
  for (size_t i = 0; i < snapshot.count; ++i) amounts_[i].load(snapshot.amounts[i]);
}

}  // namespace fastpaths
