// See statistics.h.
#include "board/statistics.h"

namespace fastpaths {
namespace {

uint64_t counted_since(const BackendEntry& backend_entry, size_t counter, uint64_t floor) {
  // The baseline first, and with acquire: otherwise it could be the greater of the two.
  const uint64_t baseline = std::max(floor, backend_entry.baselines[counter].get_any());
  const uint64_t value = backend_entry.counters[counter].get();
  return value > baseline ? value - baseline : 0;
}

void start_epoch(BackendEntry& backend_entry, Epoch epoch) {
  for (size_t i = 0; i < kCounters; ++i)
    backend_entry.baselines[i].start(epoch, backend_entry.counters[i].get());
}

DatabaseTable::Values lock_counters(const BackendEntry& backend_entry, const BackendIdentity& owner) {
  const Counts counts = counts_of_backend(backend_entry, owner);
  return {counts[kFastpath], counts[kOverflows], counts[kStrongConflicts]};
}

uint64_t to_micros(int64_t nanos) { return nanos > 0 ? (nanos + 500) / 1000 : 0; }

}  // namespace

Counts counts_of_backend(const BackendEntry& backend_entry, const BackendIdentity& owner) {
  return counts_since(backend_entry, owner.counts_at_attach);
}

uint64_t count_of_backend(const BackendEntry& backend_entry, const BackendIdentity& owner, Counter counter) {
  return counted_since(backend_entry, counter, owner.counts_at_attach[counter]);
}

Counts counts_since(const BackendEntry& backend_entry, const Counts& then) {
  Counts counts{};
  for (size_t i = 0; i < kCounters; ++i) counts[i] = counted_since(backend_entry, i, then[i]);
  return counts;
}

Counts total_counts(const Board& board) {
  Counts counts{};
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    for (size_t i = 0; i < kCounters; ++i) counts[i] += counted_since(board.backend_entry(proc_number), i, 0);
  return counts;
}

Counts raw_counts(const Board& board) {
  Counts counts{};
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    for (size_t i = 0; i < kCounters; ++i) counts[i] += board.backend_entry(proc_number).counters[i].get();
  return counts;
}

void take_counter_snapshot(const Board& board, const Counts& counters, CounterSnapshot& snapshot) {
  const CounterIds ids(board.shared().stats_reset.get());
  const Epoch epoch = board.epoch();
  size_t count = 0;
  const auto add = [&](uint64_t id, uint64_t value) {
    if (value != 0) snapshot.amounts[count++] = {id, value};
  };
  for (size_t i = 0; i < kCounters; ++i) add(ids.of_counter(i), counters[i]);
  add(ids.of_unattributed(), board.shared().unattributed.get(epoch));
  board.diagnoses(epoch).for_each_cell([&](const DiagnosisTable::Entry& entry) {
    const uint64_t first = ids.of(entry.key, 0);
    for (size_t i = 0; i < kDiagnosisSums; ++i) add(first + i, entry.values[i]);
  });
  board.connections(epoch).for_each(
      [&](const ConnectionTable::Entry& entry, ConnectionTable::CellRef /*place*/) {
        const uint64_t first = ids.of(entry.key, 0);
        for (const ConnectionValue value : kReadConnectionValues) add(first + value, entry.values[value]);
      });
  snapshot.count = merge_counter_values(snapshot.amounts.data(), count);
}

JoinedEpoch join_current_epoch(const Board& board, BackendEntry& backend_entry) {
  backend_entry.counters[kOverflows].flush();
  const Epoch epoch = board.epoch();
  backend_entry.baselines[kOverflows].start(epoch, backend_entry.counters[kOverflows].get());
  return {epoch, counted_since(backend_entry, kOverflows, 0)};
}

void release_backend_entry(const Board& board, BackendEntry& backend_entry, const BackendIdentity& owner) {
  GlobalState& shared = board.shared();
  shared.database_changes.begin_change();
  const Epoch epoch = board.epoch();
  start_epoch(backend_entry, epoch);
  if (owner.datid != 0)
    shared.databases.at(epoch).add_by_key(owner.datid, lock_counters(backend_entry, owner));
  backend_entry.owner.store(BackendIdentity{});
  shared.database_changes.end_change();
}

std::optional<size_t> counts_by_database(const Board& board, DatabaseTable::Entry* entries) {
  size_t count = 0;
  const auto read = [&] {
    const DatabaseTable table = board.shared().databases.at(board.epoch());
    count = 0;
    table.for_each([&](const DatabaseTable::Entry& entry, DatabaseTable::CellRef /*place*/) {
      entries[count++] = entry;
    });
    if (table.remainder() != DatabaseTable::Values{}) entries[count++] = {0, table.remainder(), 0};
    bool complete = true;
    for (uint32_t index = 0; index < board.sizes().backend_entries; ++index) {
      BackendIdentity owner;
      complete &= board.backend_entry(index).owner.load(owner);
      if (owner.datid != 0)
        entries[count++] = {owner.datid, lock_counters(board.backend_entry(index), owner), 0};
    }
    return complete;
  };
  if (!read_consistently(board.shared().database_changes, read)) return std::nullopt;
  return merge_entries<DatabaseTable>(entries, count);
}

void reset_statistics(const Board& board, Timestamp now) {
  GlobalState& shared = board.shared();
  const Epoch epoch = shared.epoch.fetch_add(1) + 1;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    start_epoch(board.backend_entry(proc_number), epoch);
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

  board.shared().exit_stats.at(board.epoch()).add_by_key(exit.backend_type, values);
}

}  // namespace fastpaths
