// Reading the slots' counters, and resetting the statistics.
//
// A reset starts a new epoch, which empties the tables, and then notes every counter's value as its baseline.
// It never writes a counter.
#pragma once

#include <optional>
#include <thread>

#include "board/board.h"

namespace fastpaths {

// What has been counted in a slot since it had these counts, or since the last reset if that came later.
Counts counts_since(const BackendEntry& backend_entry, const Counts& then);

// What a slot's owner has counted since it attached or since the last reset, whichever came later.
Counts counts_of_backend(const BackendEntry& backend_entry, const BackendIdentity& owner);
uint64_t count_of_backend(const BackendEntry& backend_entry, const BackendIdentity& owner, Counter counter);

// What all processes, live and gone, have counted since the last reset.
Counts total_counts(const Board& board);

// And since the board was made.
Counts raw_counts(const Board& board);

// `counters` are those of raw_counts().
void take_counter_snapshot(const Board& board, const Counts& counters, CounterSnapshot& snapshot);

// For a slot's owner that is about to add its overflows to the tables. Whichever of it and a concurrent reset
// comes first fixes the baseline, so each overflow belongs to the same epoch in the counters and in the
// tables.
struct JoinedEpoch {
  Epoch epoch;
  uint64_t overflows;  // how many of the slot's latest belong to it
};
JoinedEpoch join_current_epoch(const Board& board, BackendEntry& backend_entry);

// Frees the slot, and keeps its owner's lock counters under the owner's database.
void release_backend_entry(const Board& board, BackendEntry& backend_entry, const BackendIdentity& owner);

// Runs `read` until no move has overlapped it and it returns true. False if that did not come about in 200
// attempts.
template <class Read>
bool read_consistently(const ChangeCount& moves, Read read) {
  for (int attempt = 0; attempt < 200; ++attempt) {
    bool complete = false;
    if (moves.read_without_change([&] { complete = read(); }) && complete) return true;
    std::this_thread::sleep_for(
        std::chrono::microseconds(100));  // the writer may be waiting for this processor
  }
  return false;
}

// Fills `entries`, which has room for kMaxDatabases + slots + 1, with each database's counters. Key 0
// has those of databases that found no place. Empty if backends never stopped exiting for long enough.
std::optional<size_t> counts_by_database(const Board& board, DatabaseTable::Entry* entries);

void reset_statistics(const Board& board, Timestamp now);

void record_exit(const Board& board, const Exit& exit, uint64_t pin_spills);

}  // namespace fastpaths
