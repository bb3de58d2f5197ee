// Decides which snapshots of the lock queues the activity history stores. The blocker finder (our worker that
// finds who blocks whom) takes up to ten snapshots a second, which would be too many.
//
// A queue that stands still needs one snapshot, however long it lasts. A queue that keeps changing gets one
// snapshot a second. In addition, a few changes are stored at once if two scans in a row have seen them, so
// that the moment at which a blocker lets go is known.
#pragma once

#include "history/history_store.h"

namespace fastpaths {

class QueueRecorder {
 public:
  // `processes` has the encoded QueuedProcess records of the scan.
  void add_scan(const ScanResultHeader& scan, std::string_view processes, HistoryStore& store);

  // Ends the current snapshot, because no process is blocked or because sampling stops.
  void end_queues(Timestamp now, HistoryStore& store);

  // Stores that the current snapshot has lasted until the end of a second.
  void finish_second(Timestamp second_end, HistoryStore& store);

 private:
  static constexpr int64_t kMicrosPerExtraSnapshot = 2 * kMicrosPerSecond;
  static constexpr int64_t kMaxExtraSnapshotsAtOnce = 8;

  bool may_store_extra_snapshot(Timestamp now);
  void begin_snapshot(const ScanResultHeader& scan, std::string_view processes, Timestamp since,
                      HistoryStore& store);
  void store_current(Timestamp until, HistoryStore& store);

  bool has_current_ = false;
  QueueSnapshot current_{};
  ScanResultHeader current_scan_{};   // the scan that `current_` comes from
  ScanResultHeader previous_scan_{};  // zeroed if no process was blocked then
  Timestamp extra_snapshots_used_until_ = 0;
  std::array<char, kMaxQueueSnapshotBytes> current_processes_;
};

}  // namespace fastpaths
