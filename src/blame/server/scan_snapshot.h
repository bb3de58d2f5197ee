// Describes the processes of one scan of the lock queues, so that pg_fastps --at can later draw the same tree
// that --blockers draws now. board/queue_records.h defines the records.
#pragma once

#include "blame/server/scanned_processes.h"

namespace fastpaths {

using SnapshotEncoder = Encoder<kMaxQueueSnapshotBytes, /*HashSize=*/1024>;

// Writes the QueuedProcess records to `output`, and fills in the counts and the hashes of `header`.
void write_queue_snapshot(const BlockerScan& scan, ScannedProcesses& processes, SnapshotEncoder& output,
                          ScanResultHeader& header);

}  // namespace fastpaths
