// See statistics.h.
#include "core/statistics.h"

namespace fastpaths {
namespace {

uint64_t counted_since(const Slot& slot, size_t counter, uint64_t floor) {
  // The baseline first: read after the counter, it could be the greater of the two.
  const uint64_t baseline = std::max(floor, slot.baselines[counter].get_any());
  const uint64_t value = slot.counters[counter].get();
  return value > baseline ? value - baseline : 0;
}

uint64_t to_micros(int64_t nanos) { return nanos > 0 ? (nanos + 500) / 1000 : 0; }

}  // namespace

Counts owner_counts(const Slot& slot, const Owner& owner) {
  Counts counts{};
  for (size_t i = 0; i < kCounters; ++i) counts[i] = counted_since(slot, i, owner.counts_at_attach[i]);
  return counts;
}

Counts total_counts(const Board& board) {
  Counts counts{};
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
    for (size_t i = 0; i < kCounters; ++i) counts[i] += counted_since(board.slot(slot), i, 0);
  return counts;
}

void start_epoch(Slot& slot, Epoch epoch) {
  for (size_t i = 0; i < kCounters; ++i) slot.baselines[i].start(epoch, slot.counters[i].get());
}

void reset_statistics(const Board& board, Timestamp now) {
  Shared& shared = board.shared();
  const Epoch epoch = shared.epoch.fetch_add(1) + 1;
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot) start_epoch(board.slot(slot), epoch);
  shared.exit_stats.at(epoch).start_epoch();
  shared.stats_reset.set(now);
}

void record_exit(const Board& board, const Exit& exit, uint64_t pin_spills) {
  board.shared().exits.ring().push_shared(exit);

  const uint64_t total = to_micros(exit.total_ns());
  ExitTable::Values values{};
  values[kExits] = 1;
  values[kExitPinSpills] = pin_spills;
  values[kPinReleaseTime] = to_micros(exit.pin_release_ns);
  values[kUnmapTime] = to_micros(exit.unmap_ns);
  values[kUnmapsTimed] = exit.unmap_ns == kUnknown ? 0 : 1;
  values[kTotalTime] = values[kMaxTime] = total;
  values[kFirstBucket + bucket_of(total)] = 1;

  const ExitTable table = board.shared().exit_stats.at(board.epoch());
  if (const ExitTable::Place place = table.find_or_insert(exit.backend_type, Tenure::kPermanent))
    table.add(place, values);
  else
    table.add_to_remainder(values);
}

}  // namespace fastpaths
