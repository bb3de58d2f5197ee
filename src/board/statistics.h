// Reading the slots' counters, and resetting the statistics.
//
// A reset starts a new epoch, which empties the tables, and then notes every counter's value as its baseline.
// It never writes a counter.
#pragma once

#include <optional>

#include "board/board.h"

namespace fastpaths {

// What a slot's owner has counted since it attached or since the last reset, whichever came later.
Counts owner_counts(const Slot& slot, const Owner& owner);

// What all processes, live and gone, have counted since the last reset.
Counts total_counts(const Board& board);

// For a slot's owner that is about to add its overflows to the tables. Whichever of it and a concurrent reset
// comes first fixes the baseline, so each overflow belongs to the same epoch in the counters and in the
// tables.
struct EpochEntry {
  Epoch epoch;
  uint64_t overflows;  // how many of the slot's latest belong to it
};
EpochEntry enter_epoch(const Board& board, Slot& slot);

// Frees the slot, and keeps its owner's lock counters under the owner's database.
void close_slot(const Board& board, Slot& slot, const Owner& owner);

// Fills `entries`, which has room for kMaxDatabases + slots + 1, with each database's counters. Key 0
// has those of databases that found no place. Empty if backends never stopped exiting for long enough.
std::optional<size_t> counts_by_database(const Board& board, DatabaseTable::Entry* entries);

void reset_statistics(const Board& board, Timestamp now);

void record_exit(const Board& board, const Exit& exit, uint64_t pin_spills);

}  // namespace fastpaths
