// Adds up the counters in the backend entries (the parts of our shared memory that belong to each PGPROC),
// and maintains the statistics of exited processes.
//
// A reset of the statistics does not zero the counters. It starts a new "epoch", and saves the value of each
// counter as its "baseline", which readers subtract.
#include "board/statistics.h"

namespace fastpaths {
namespace {

// How much a counter has risen since it had `earlier_value`, or since the last reset if that is later.
uint64_t counter_increase(const BackendEntry& entry, size_t counter, uint64_t earlier_value) {
  // The baseline is read first, with acquire semantics. Otherwise a concurrent reset could make the baseline
  // greater than the counter value that we have read. The baseline's tag is its epoch. A baseline from an
  // earlier epoch is still usable, so the tag is ignored.
  const uint64_t start = std::max(earlier_value, entry.baselines[counter].get_ignoring_tag());
  const uint64_t value = entry.counters[counter].get();
  return value > start ? value - start : 0;
}

uint64_t count_since_reset(const BackendEntry& entry, size_t counter) {
  return counter_increase(entry, counter, /*earlier_value=*/0);
}

// Sets the baseline of each counter that has none for this epoch yet.
void set_baselines(BackendEntry& entry, Epoch epoch) {
  for (size_t i = 0; i < kCounterCount; ++i) entry.baselines[i].start_epoch(epoch, entry.counters[i].get());
}

DatabaseTable::Values lock_counts_of_backend(const BackendEntry& entry, const BackendIdentity& identity) {
  const Counts counts = counts_of_backend(entry, identity);
  return {counts[kFastPathGrants], counts[kOverflows], counts[kStrongConflicts]};
}

}  // namespace

// ---- Reading ----

[[gnu::cold]] Counts counts_since(const BackendEntry& entry, const Counts& earlier) {
  Counts counts{};
  for (size_t i = 0; i < kCounterCount; ++i) counts[i] = counter_increase(entry, i, earlier[i]);
  return counts;
}

Counts counts_of_backend(const BackendEntry& entry, const BackendIdentity& identity) {
  return counts_since(entry, identity.counts_at_attach);
}

[[gnu::cold]] uint64_t count_of_backend(const BackendEntry& entry, const BackendIdentity& identity,
                                        Counter counter) {
  return counter_increase(entry, counter, identity.counts_at_attach[counter]);
}

Counts total_counts_since_reset(const Board& board) {
  Counts counts{};
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const BackendEntry& entry = board.backend_entry(proc_number);
    for (size_t i = 0; i < kCounterCount; ++i) counts[i] += count_since_reset(entry, i);
  }
  return counts;
}

Counts total_counts_ignoring_resets(const Board& board) {
  Counts counts{};
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const BackendEntry& entry = board.backend_entry(proc_number);
    for (size_t i = 0; i < kCounterCount; ++i) counts[i] += entry.counters[i].get();
  }
  return counts;
}

std::optional<size_t> counts_by_database(const Board& board, DatabaseTable::Entry* entries) {
  size_t count = 0;
  const auto add_entry = [&](uint64_t datid, const DatabaseTable::Values& values) {
    entries[count++] = {datid, values, /*cell_index=*/0};
  };

  const auto read_exited_and_live_backends = [&] {
    count = 0;
    const DatabaseTable exited = board.databases(board.epoch());
    exited.for_each([&](const DatabaseTable::Entry& entry, DatabaseTable::CellRef /*cell*/) {
      entries[count++] = entry;
    });
    // The remainder has the counts of the databases for which the table had no room.
    if (exited.remainder() != DatabaseTable::Values{}) add_entry(/*datid=*/0, exited.remainder());

    bool is_complete = true;
    for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
      const BackendEntry& backend_entry = board.backend_entry(proc_number);
      BackendIdentity identity;
      if (!backend_entry.identity.load(identity)) is_complete = false;
      if (identity.datid != 0) add_entry(identity.datid, lock_counts_of_backend(backend_entry, identity));
    }
    return is_complete;
  };

  // A backend that exits during the read could be counted twice or not at all.
  if (!read_consistently(board.global_state().database_changes, read_exited_and_live_backends))
    return std::nullopt;
  return merge_entries<DatabaseTable>(entries, count);
}

// ---- Writing ----

[[gnu::hot]] JoinedEpoch join_current_epoch(const Board& board, BackendEntry& entry) {
  // The caller adds its overflows to the tables of the returned epoch, and the sums of those tables must
  // equal the kOverflows counter. Because of the barrier, either we see the epoch of a concurrent reset, or
  // that reset sees all our overflows and puts them into its baseline.
  entry.counters[kOverflows].memory_barrier();
  const Epoch epoch = board.epoch();
  entry.baselines[kOverflows].start_epoch(epoch, entry.counters[kOverflows].get());
  return {epoch, count_since_reset(entry, kOverflows)};
}

[[gnu::cold, gnu::flatten]] void release_backend_entry(const Board& board, BackendEntry& entry,
                                                       const BackendIdentity& identity) {
  GlobalState& global = board.global_state();
  global.database_changes.begin_change();
  const Epoch epoch = board.epoch();
  // A reset that is in progress may not have reached this entry yet.
  set_baselines(entry, epoch);
  if (identity.datid != 0)
    board.databases(epoch).add_by_key(identity.datid, lock_counts_of_backend(entry, identity));
  entry.identity.store(BackendIdentity{});
  global.database_changes.end_change();
}

[[gnu::cold, gnu::flatten]] void record_exit(const Board& board, const Exit& exit, uint64_t pin_spills) {
  board.recent_exits().push_concurrently(exit);

  const uint64_t total_micros = nanos_to_micros(exit.total_ns());
  ExitTable::Values values{};
  values[kExits] = 1;
  values[kExitPinSpills] = pin_spills;
  values[kPinReleaseMicros] = nanos_to_micros(exit.pin_release_ns);
  values[kUnmapMicros] = nanos_to_micros(exit.unmap_ns);
  values[kUnmapsTimed] = exit.unmap_ns == kUnknown ? 0 : 1;
  values[kTotalExitMicros] = total_micros;
  values[kFirstExitBucket + exit_bucket_of(total_micros)] = 1;
  values[kMaxExitMicros] = total_micros;
  board.global_state().exit_stats.in_epoch(board.epoch()).add_by_key(exit.backend_type, values);
}

void reset_statistics(const Board& board, Timestamp now) {
  GlobalState& global = board.global_state();
  const Epoch epoch = global.epoch.fetch_add(1) + 1;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    set_baselines(board.backend_entry(proc_number), epoch);

  // A TaggedCounter stores only the low bits of its epoch. The following counters are moved to every new
  // epoch, so that an old value cannot reappear when those bits wrap around.
  global.exit_stats.in_epoch(epoch).start_epoch();
  board.databases(epoch).start_epoch();
  board.connections(epoch).start_epoch();
  board.relations(epoch).main_table().start_epoch();
  board.queries(epoch).main_table().start_epoch();
  board.limit_table(epoch).start_epoch();
  for (TaggedCounter& calls : global.limits.calls_since_reset) calls.start_epoch(epoch, /*value=*/0);
  global.unattributed_overflows.start_epoch(epoch, /*value=*/0);
  global.lock_table.exhaustions.start_epoch(epoch, /*value=*/0);

  global.stats_reset.set(now);
}

}  // namespace fastpaths
