// Sets the marks by which the advice dates an index's count of scans.
#include "extension/core/task.h"
#include "extension/core/settings.h"

namespace fastpaths {
namespace {

void mark_time(Round& /*round*/) {
  Seqlock<Marks>& shared = board.shared().marks;
  Marks marks = shared.get();
  if (RecoveryInProgress() || !pgstat_track_counts) {
    if (marks.front().at != 0) shared.store({});
  } else if (marks.is_due(steady_now(), settings.unused_index_age * kMicrosPerSecond)) {
    const TransactionId oldest = oldest_active_transaction();
    const uint64_t next = ReadNextFullTransactionId().value;
    marks.add({GetCurrentTimestamp(), steady_now(), next - static_cast<uint32_t>(next - oldest)});
    shared.store(marks);
  }
}

}  // namespace

using namespace std::chrono_literals;
const Duty kMarkTime{"mark time", 1s, 10ms, mark_time};

}  // namespace fastpaths
