// Gathers, for the second that the collector (our background worker) is sampling, all series of the activity
// history other than the timeline: blame, errors, client connections, diagnoses, counters, and those of the
// feeds. It also stores the snapshots of the lock queues. board/series_records.h defines the series.
#pragma once

#include "history/queue_recorder.h"
#include "history/server/client_counter.h"
#include "history/server/history_feed.h"
#include "history/server/standby_watcher.h"

namespace fastpaths {

// A SeriesSampler is too large for the stack.
class SeriesSampler {
 public:
  SeriesSampler();

  // ---- In each cycle ----

  // Takes the result of the blocker finder's latest scan, unless that has been taken already.
  void take_scan_result(HistoryStore& store);

  ClientCounter& clients() { return clients_; }

  // Counts one sample of a working process.
  void count_wait(std::string_view wait_event_type, std::string_view wait_event) {
    if (is_blocked_wait(wait_event_type, wait_event)) ++blocked_samples_;
    if (is_standby_wait(wait_event_type, wait_event)) ++standby_samples_in_cycle_;
  }

  void end_cycle(const Wait* waits, Timestamp now, HistoryStore& store);

  // Calls one function of each HistoryFeed.
  void run_feeds(void (*HistoryFeed::*function)(const HistoryWriter&), Timestamp now,
                 const SampledProcess* processes, HistoryStore& store, StatementReader& statement_reader);

  // ---- At the end of a second or of a run ----

  // `period` is the second's timeline row.
  void store_second(const TimelineRow& period, double ms_per_sample, HistoryStore& store, SampleSet& scratch);
  void clear_second();
  void end_run(Timestamp sampled_until, HistoryStore& store) { queues_.end_queues(sampled_until, store); }

 private:
  void store_blame(const TimelineRow& period, double ms_per_sample, HistoryStore& store);

  template <class Group>
  void store_row(const TempVector<GroupValues<Group>>& groups, const TimelineRow& period, HistoryStore& store,
                 SampleSet& scratch);

  MemoryContext second_context_;  // is reset after each second
  FedRows fed_rows_;              // in second_context_
  ClientCounter clients_;
  StandbyWatcher standbys_;
  QueueRecorder queues_;
  uint64_t standby_samples_in_cycle_ = 0;

  // The blame of this second's scans, in units of kBlamePerWaiter.
  SampleSet blame_;
  uint64_t total_blame_ = 0;
  uint64_t blocked_samples_ = 0;
  uint64_t blocked_samples_before_cycle_ = 0;
  Timestamp last_blocked_at_ = 0;
  uint64_t taken_scan_version_;

  // Scratch space.
  GroupEncoder encode_group_;
  std::array<char, kMaxScanResultBytes> scan_buffer_;
  CounterSnapshot previous_counters_;
  CounterSnapshot current_counters_;
};

}  // namespace fastpaths
