// Reads the series and the lock queues from a recording (the SQLite file of --record) of format 3 or later.
// The results are in temporary memory.
#pragma once

#include "cli/source/history_source.h"
#include "cli/source/recording_database.h"

namespace fastpaths {

// Reads the series in `type_mask`, other than the timeline, into `data`. Returns the keys of their
// statements.
TempSet<TextKey> read_recorded_series(const RecordingDatabase& database, uint32_t type_mask,
                                      SampleResolution resolution, HistoryData& data);

// The result has no texts yet.
std::optional<QueueSample> read_recorded_queues(const RecordingDatabase& database, Timestamp time);

}  // namespace fastpaths
