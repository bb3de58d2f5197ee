// Copies the series, the lock queues and the events of the activity history into a recording (the SQLite file
// of
// --record).
#pragma once

#include "cli/source/block_history.h"
#include "cli/source/recording_database.h"

namespace fastpaths {

// The table `runs` says which rows the file already has, so this must be called before the timeline is
// copied. `texts` is null for --no-query-text.
void copy_series_and_queues(const HistorySnapshot& history, const SampleGroupTable* texts,
                            const RecordingDatabase& database);

}  // namespace fastpaths
