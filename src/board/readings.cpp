// See readings.h.
#include "board/readings.h"

#include "board/board.h"

namespace fastpaths {

void Reading::take(const Board& board, const Counts& counters) {
  const AmountIds ids(board.shared().stats_reset.get());
  const Epoch epoch = board.epoch();
  count = 0;
  const auto add = [&](uint64_t id, uint64_t value) {
    if (value != 0) amounts[count++] = {id, value};
  };
  for (size_t i = 0; i < kCounters; ++i) add(ids.of_counter(i), counters[i]);
  add(ids.of_unattributed(), board.shared().unattributed.get(epoch));
  board.diagnoses(epoch).for_each_cell([&](const DiagnosisTable::Entry& entry) {
    const uint64_t first = ids.of(entry.key, 0);
    for (size_t i = 0; i < kDiagnosisSums; ++i) add(first + i, entry.values[i]);
  });
  board.connections(epoch).for_each(
      [&](const ConnectionTable::Entry& entry, ConnectionTable::Place /*place*/) {
        const uint64_t first = ids.of(entry.key, 0);
        for (const ConnectionValue value : kReadConnectionValues) add(first + value, entry.values[value]);
      });
  count = merge_amounts(amounts.data(), count);
}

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
