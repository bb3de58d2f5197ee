// See readings.h.
#include "board/counter_snapshot.h"

namespace fastpaths {

size_t merge_amounts(Amount* amounts, size_t count) {
  std::sort(amounts, amounts + count, [](const Amount& a, const Amount& b) { return a.id < b.id; });
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    if (kept > 0 && amounts[kept - 1].id == amounts[i].id)
      amounts[kept - 1].value += amounts[i].value;
    else
      amounts[kept++] = amounts[i];
  }
  return kept;
}

void SharedReading::store(const Reading& reading) {
  at_.set(reading.at);
  count_.set(reading.count);
  for (size_t i = 0; i < reading.count; ++i) amounts_[i].store(reading.amounts[i]);
}

void SharedReading::load(Reading& reading) const {
  reading.at = at_.get();
  reading.count = std::min<size_t>(count_.get(), kMostAmounts);
  for (size_t i = 0; i < reading.count; ++i) amounts_[i].load(reading.amounts[i]);
}

}  // namespace fastpaths
