// Finds out how much the cumulative counters and tables on the board (our shared memory segment) have grown
// since a snapshot, and converts the increases to the groups of the activity history's series.
//
// The collector (our sampling background worker) stores the increases of each second. A reader of a running
// server adds the increases since the collector's last snapshot, so that it sees a statement at once.
#pragma once

#include "board/board.h"
#include "history/temporary_memory.h"

namespace fastpaths {

template <class Group>
struct GroupValues {
  Group group;
  SeriesValues values;
};

struct CounterIncreases {
  TempVector<GroupValues<DiagnosisGroup>> diagnoses;
  TempVector<GroupValues<ClientGroup>> ended_sessions;
  TempVector<GroupValues<CounterGroup>> counters;
  TempVector<GroupValues<ErrorGroup>> errors;
  TempVector<GroupValues<LimitGroup>> limits;
  uint64_t evicted_errors = 0;  // errors whose group was evicted from the table before it could be read

  // The texts of the statements in `diagnoses` and `errors`, as far as the board has them.
  TempVector<StatementTextRecord> texts;
};

// Returns the increases since `earlier`, and fills `current` with a new snapshot, except for its time.
CounterIncreases read_counter_increases(const Board& board, const CounterSnapshot& earlier,
                                        CounterSnapshot& current);

// Returns the totals since the last statistics reset. They include no errors.
CounterIncreases read_counters_since_reset(const Board& board);

// Converts between a diagnosis and the group under which the history stores it.
DiagnosisGroup group_of_diagnosis(const DiagnosisKey& key);
DiagnosisKey diagnosis_of_group(const DiagnosisGroup& group);

}  // namespace fastpaths
