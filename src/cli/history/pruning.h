// Keeps a recording (the SQLite file of --record) within its limits of age and size. The limits are stored in
// the recording itself.
//
// The system clock can be wrong, so the current time does not decide what is deleted. The age of a row is how
// many seconds have been sampled after that row. The age is computed from the table `runs`, which has a row
// for each period of sampling without a restart or a step of the clock. The time between two runs does not
// count.
#pragma once

#include "cli/source/recording_database.h"

namespace fastpaths {

// The values of --keep and --max-size, or nullopt for an option that was not given.
struct RecordingLimits {
  std::optional<int64_t> keep_seconds;
  std::optional<int64_t> max_bytes;
};

// Stores the given limits, and sets defaults if the recording has no limits yet.
//
// If --keep lowers the stored limit, the rows from before `last_sampled_second - keep_seconds` are deleted at
// once. This is the only case in which timestamps decide what is deleted. `last_sampled_second` is the Unix
// time at which the server's history ends.
void store_limits(const RecordingDatabase& database, const RecordingLimits& given,
                  int64_t last_sampled_second);

// Whether the recording exceeds its stored limit of size.
bool is_too_large(const RecordingDatabase& database);

// Deletes the oldest rows until the recording is within both limits, but always keeps the last minute. Only
// whole minutes are deleted, so that the table `minutes` remains the sum of the table `samples`.
void prune(const RecordingDatabase& database);

}  // namespace fastpaths
