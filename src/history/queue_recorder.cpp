// Stores snapshots of the lock queues in the activity history, at a limited rate.
#include "history/queue_recorder.h"

namespace fastpaths {

void QueueRecorder::add_scan(const ScanResultHeader& scan, std::string_view processes, HistoryStore& store) {
  if (scan.blocked_count == 0) {
    end_queues(scan.scanned_at, store);
    return;
  }
  const bool is_due = std::abs(scan.scanned_at - current_.taken_at) >= kMicrosPerSecond;
  const bool has_same_queues = has_current_ && scan.structure_hash == current_scan_.structure_hash;
  const bool is_seen_again =
      previous_scan_.blocked_count != 0 && scan.structure_hash == previous_scan_.structure_hash;
  // A busy queue can be empty for one scan, while all its waiters have been woken. That ends its snapshot.
  const bool lacks_snapshot = previous_scan_.blocked_count != 0 && !has_current_;
  if (has_same_queues) {
    current_.confirmed_until = scan.scanned_at;
    if (is_due && scan.activity_hash != current_scan_.activity_hash)
      begin_snapshot(scan, processes, scan.scanned_at, store);
  } else if (is_seen_again && (is_due || may_store_extra_snapshot(scan.scanned_at))) {
    begin_snapshot(scan, processes, previous_scan_.scanned_at, store);
  } else if (is_due || (lacks_snapshot && may_store_extra_snapshot(scan.scanned_at))) {
    begin_snapshot(scan, processes, scan.scanned_at, store);
  }
  previous_scan_ = scan;
}

void QueueRecorder::end_queues(Timestamp now, HistoryStore& store) {
  if (has_current_) store_current(now, store);
  has_current_ = false;
  previous_scan_ = {};
}

void QueueRecorder::finish_second(Timestamp second_end, HistoryStore& store) {
  // If the blocker finder has stopped scanning, nothing is known about the queues any more.
  const bool has_recent_scan = is_fresh(previous_scan_.scanned_at, second_end);
  if (!has_recent_scan) has_current_ = false;
  if (has_current_) store_current(second_end, store);
}

// Each extra snapshot uses up a fixed amount of time, and only a limited amount can be saved up.
bool QueueRecorder::may_store_extra_snapshot(Timestamp now) {
  const Timestamp earliest = now - kMaxExtraSnapshotsAtOnce * kMicrosPerExtraSnapshot;
  extra_snapshots_used_until_ = std::clamp(extra_snapshots_used_until_, earliest, now);
  if (extra_snapshots_used_until_ + kMicrosPerExtraSnapshot > now) return false;
  extra_snapshots_used_until_ += kMicrosPerExtraSnapshot;
  return true;
}

void QueueRecorder::begin_snapshot(const ScanResultHeader& scan, std::string_view processes, Timestamp since,
                                   HistoryStore& store) {
  if (has_current_) store_current(since, store);
  has_current_ = true;
  current_scan_ = scan;
  current_ = {};
  current_.taken_at = scan.scanned_at;
  current_.since = since;
  current_.confirmed_until = scan.scanned_at;
  current_.blocked_count = scan.blocked_count;
  current_.omitted_count = scan.omitted_count;
  const size_t size = processes.copy(current_processes_.data(), current_processes_.size());
  current_.processes.bytes = {current_processes_.data(), size};
}

void QueueRecorder::store_current(Timestamp until, HistoryStore& store) {
  if (until <= std::max(current_.since, current_.until)) return;
  current_.until = until;
  store.add_queue_snapshot(current_);
}

}  // namespace fastpaths
