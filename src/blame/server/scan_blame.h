// Charges the waits of one scan of the lock queues to their root blockers. board/series_records.h defines the
// groups and values of the blame.
#pragma once

#include "blame/server/scanned_processes.h"
#include "history/sample_set.h"

namespace fastpaths {

// Adds kBlamePerWaiter to `blame` for each blocked process.
void add_blame_of_scan(const BlockerScan& scan, ScannedProcesses& processes, SampleSet& blame);

// The age of a time as of the scan, rounded up to a millisecond. It is zero only if the time is not known.
inline uint64_t age_in_ms(Timestamp time, const BlockerScan& scan) {
  if (time <= 0) return 0;
  return std::max<int64_t>(scan.scanned_at() - time, 0) / 1000 + 1;
}

}  // namespace fastpaths
