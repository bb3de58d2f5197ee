// Sets the marks by which the advice dates an index's count of scans.
#include "extension/core/settings.h"
#include "extension/core/task.h"

namespace fastpaths {
namespace {

void record_xid_timestamp(CollectorCycle& /*round*/) {
  Seqlock<XidTimestamps>& shared = board.shared().xid_timestamps;
  XidTimestamps xid_timestamps = shared.get();
  if (RecoveryInProgress() || !pgstat_track_counts) {
    if (xid_timestamps.front().at != 0) shared.store({});
  } else if (xid_timestamps.is_due(monotonic_now(), settings.unused_index_age * kMicrosPerSecond)) {
    const TransactionId oldest = oldest_active_transaction();
    const uint64_t next = ReadNextFullTransactionId().value;
    xid_timestamps.add({GetCurrentTimestamp(), monotonic_now(), next - static_cast<uint32_t>(next - oldest)});
    shared.store(xid_timestamps);
  }
}

}  // namespace

using namespace std::chrono_literals;
const Task kXidTimestampTask{"mark time", 1s, 10ms, record_xid_timestamp};

}  // namespace fastpaths
