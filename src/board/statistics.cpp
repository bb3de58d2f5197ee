// See statistics.h.
#include "board/statistics.h"

namespace fastpaths {
namespace {

uint64_t counted_since(const Slot& slot, size_t counter, uint64_t floor) {
  // The baseline first, and with acquire: otherwise it could be the greater of the two.
  const uint64_t baseline = std::max(floor, slot.baselines[counter].get_any());
  const uint64_t value = slot.counters[counter].get();
  return value > baseline ? value - baseline : 0;
}

void start_epoch(Slot& slot, Epoch epoch) {
  for (size_t i = 0; i < kCounters; ++i) slot.baselines[i].start(epoch, slot.counters[i].get());
}

DatabaseTable::Values lock_counters(const Slot& slot, const Owner& owner) {
  const Counts counts = owner_counts(slot, owner);
  return {counts[kFastpath], counts[kOverflows], counts[kStrongConflicts]};
}

uint64_t to_micros(int64_t nanos) { return nanos > 0 ? (nanos + 500) / 1000 : 0; }

}  // namespace

Counts owner_counts(const Slot& slot, const Owner& owner) {
  return counts_since(slot, owner.counts_at_attach);
}

uint64_t owner_count(const Slot& slot, const Owner& owner, Counter counter) {
  return counted_since(slot, counter, owner.counts_at_attach[counter]);
}

Counts counts_since(const Slot& slot, const Counts& then) {
  Counts counts{};
  for (size_t i = 0; i < kCounters; ++i) counts[i] = counted_since(slot, i, then[i]);
  return counts;
}

Counts total_counts(const Board& board) {
  Counts counts{};
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
    for (size_t i = 0; i < kCounters; ++i) counts[i] += counted_since(board.slot(slot), i, 0);
  return counts;
}

Counts raw_counts(const Board& board) {
  Counts counts{};
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot)
    for (size_t i = 0; i < kCounters; ++i) counts[i] += board.slot(slot).counters[i].get();
  return counts;
}

void take_reading(const Board& board, const Counts& counters, Reading& reading) {
  const AmountIds ids(board.shared().stats_reset.get());
  const Epoch epoch = board.epoch();
  size_t count = 0;
  const auto add = [&](uint64_t id, uint64_t value) {
    if (value != 0) reading.amounts[count++] = {id, value};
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
  reading.count = merge_amounts(reading.amounts.data(), count);
}

EpochEntry enter_epoch(const Board& board, Slot& slot) {
  slot.counters[kOverflows].flush();
  const Epoch epoch = board.epoch();
  slot.baselines[kOverflows].start(epoch, slot.counters[kOverflows].get());
  return {epoch, counted_since(slot, kOverflows, 0)};
}

void close_slot(const Board& board, Slot& slot, const Owner& owner) {
  Shared& shared = board.shared();
  shared.database_moves.begin_move();
  const Epoch epoch = board.epoch();
  start_epoch(slot, epoch);
  if (owner.datid != 0) shared.databases.at(epoch).add_or_spill(owner.datid, lock_counters(slot, owner));
  slot.owner.store(Owner{});
  shared.database_moves.end_move();
}

std::optional<size_t> counts_by_database(const Board& board, DatabaseTable::Entry* entries) {
  size_t count = 0;
  const auto read = [&] {
    const DatabaseTable table = board.shared().databases.at(board.epoch());
    count = 0;
    table.for_each(
        [&](const DatabaseTable::Entry& entry, DatabaseTable::Place /*place*/) { entries[count++] = entry; });
    if (table.remainder() != DatabaseTable::Values{}) entries[count++] = {0, table.remainder(), 0};
    bool complete = true;
    for (uint32_t index = 0; index < board.sizes().slots; ++index) {
      Owner owner;
      complete &= board.slot(index).owner.load(owner);
      if (owner.datid != 0) entries[count++] = {owner.datid, lock_counters(board.slot(index), owner), 0};
    }
    return complete;
  };
  if (!read_between_moves(board.shared().database_moves, read)) return std::nullopt;
  return merge_entries<DatabaseTable>(entries, count);
}

void reset_statistics(const Board& board, Timestamp now) {
  Shared& shared = board.shared();
  const Epoch epoch = shared.epoch.fetch_add(1) + 1;
  for (uint32_t slot = 0; slot < board.sizes().slots; ++slot) start_epoch(board.slot(slot), epoch);
  shared.exit_stats.at(epoch).start_epoch();
  shared.databases.at(epoch).start_epoch();
  board.connections(epoch).start_epoch();
  board.relations(epoch).main().start_epoch();
  board.queries(epoch).main().start_epoch();
  shared.unattributed.start(epoch, 0);
  shared.lock_table.exhaustions.start(epoch, 0);
  shared.stats_reset.set(now);
}

void record_exit(const Board& board, const Exit& exit, uint64_t pin_spills) {
  board.recent_events().exits.ring().push_shared(exit);
  board.shared().exits_since_start.add(1);

  const uint64_t total = to_micros(exit.total_ns());
  ExitTable::Values values{};
  values[kExits] = 1;
  values[kExitPinSpills] = pin_spills;
  values[kPinReleaseTime] = to_micros(exit.pin_release_ns);
  values[kUnmapTime] = to_micros(exit.unmap_ns);
  values[kUnmapsTimed] = exit.unmap_ns == kUnknown ? 0 : 1;
  values[kTotalTime] = values[kMaxTime] = total;
  values[kFirstBucket + bucket_of(total)] = 1;

  board.shared().exit_stats.at(board.epoch()).add_or_spill(exit.backend_type, values);
}

}  // namespace fastpaths
