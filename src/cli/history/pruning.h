// Keeps a recording within its limits of age and size, which are stored in it.
//
// No reading of the clock decides what is deleted, because the clock can be wrong. Age is counted along the
// runs in the order in which they were recorded, and the time between two runs does not count.
#pragma once

#include "cli/source/recording_database.h"

namespace fastpaths {

// What the flags have asked for.
struct RecordingLimits {
  std::optional<int64_t> keep_seconds;
  std::optional<int64_t> max_bytes;
};

// Stores the limits that are given, and fills in those that the recording lacks. A lower --keep than the
// stored one takes effect at once, counted back from `newest_at` by the clock, as the user has asked for it.
void store_limits(const RecordingDatabase& database, const RecordingLimits& given, int64_t newest_at);

bool is_too_large(const RecordingDatabase& database);

// Deletes whole minutes, so that the sums of a minute stay those of its seconds. The last minute always
// stays.
void prune(const RecordingDatabase& database);

}  // namespace fastpaths
