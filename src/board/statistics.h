// Reads the counters in the backend entries (one for each PGPROC on the board, our shared memory segment),
// records what an exiting process has counted, and resets the statistics.
//
// A reset never writes to a counter, and never stops a writer. It starts a new "epoch", in which the existing
// entries of all tables count as empty. The reset then saves the value of each counter as that counter's
// "baseline", which readers subtract.
#pragma once

#include <optional>
#include <thread>

#include "board/board.h"

namespace fastpaths {

// ---- Reading ----

// What has been counted in the entry since it had the `earlier` counts, or since the last reset if that is
// later.
Counts counts_since(const BackendEntry& entry, const Counts& earlier);

// What the entry's process has counted since it attached, or since the last reset if that is later.
Counts counts_of_backend(const BackendEntry& entry, const BackendIdentity& identity);

// Like counts_of_backend(), but for a single Counter.
uint64_t count_of_backend(const BackendEntry& entry, const BackendIdentity& identity, Counter counter);

// What all processes, including those that have exited, have counted since the last reset.
Counts total_counts_since_reset(const Board& board);

// What all processes have counted since the board was created, regardless of resets.
Counts total_counts_ignoring_resets(const Board& board);

// Fills `entries` with the lock counts of each database, for both live and exited backends. The array must
// have room for kMaxDatabases + 1 elements, plus one for each backend entry. The key 0 combines the databases
// for which the table had no room. Returns the number of entries, or nothing if no consistent read succeeded.
std::optional<size_t> counts_by_database(const Board& board, DatabaseTable::Entry* entries);

// Calls read() until one call returns true and overlaps no change that `changes` counts. Returns false if
// that has not happened after kMaxAttempts calls.
template <class Read>
bool read_consistently(const ChangeCount& changes, Read read) {
  constexpr int kMaxAttempts = 200;
  constexpr std::chrono::microseconds kRetryDelay{100};
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    bool is_complete = false;
    const bool is_unchanged = changes.read_without_change([&] { is_complete = read(); });
    if (is_unchanged && is_complete) return true;
    // Spinning would not help, because the writer may be waiting for this CPU.
    std::this_thread::sleep_for(kRetryDelay);
  }
  return false;
}

// ---- Writing ----

struct JoinedEpoch {
  Epoch epoch;         // the epoch under which the backend must add to the tables
  uint64_t overflows;  // how many overflows the backend entry has counted since that epoch began
};

// Returns the current epoch, and makes sure that the entry's kOverflows counter has a baseline for it. A
// backend calls this for its own entry before it adds overflows (lock requests that found no free fast-path
// slot) to the tables. If a reset is in progress, either the reset or this function sets the baseline,
// whichever comes first. So each overflow belongs to the same epoch in the counters as in the tables.
JoinedEpoch join_current_epoch(const Board& board, BackendEntry& entry);

// Marks the entry of an exiting process as free, and adds the process's lock counts to those of its database.
void release_backend_entry(const Board& board, BackendEntry& entry, const BackendIdentity& identity);

// Adds an exit to the recent exits and to the exit statistics. `pin_spills` is the process's kPinSpills
// count.
void record_exit(const Board& board, const Exit& exit, uint64_t pin_spills);

void reset_statistics(const Board& board, Timestamp now);

}  // namespace fastpaths
