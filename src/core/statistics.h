// Reading the slots' counters, and resetting the statistics.
//
// A reset starts a new epoch, which empties the tables, and then notes every counter's value as its baseline.
// It never writes a counter.
#pragma once

#include "core/board.h"

namespace fastpaths {

// What a slot's owner has counted since it attached or since the last reset, whichever came later.
Counts owner_counts(const Slot& slot, const Owner& owner);

// What all processes, live and gone, have counted since the last reset.
Counts total_counts(const Board& board);

// Notes the slot's baselines for this epoch, unless that has been done.
void start_epoch(Slot& slot, Epoch epoch);

void reset_statistics(const Board& board, Timestamp now);

void record_exit(const Board& board, const Exit& exit, uint64_t pin_spills);

}  // namespace fastpaths
