// Samples every process ten times a second, in the collector (our background worker). The results go into the
// activity history on the board (our shared memory segment): a timeline row with the totals and samples of
// each second, the statement texts, and the episodes. An episode is a statement, wait or idle transaction
// that lasted at least a second or blocked others.
//
// A run is a stretch of sampling by one collector during which the system clock is not stepped. The timeline
// rows of one run never overlap, and every episode is closed when a run ends.
#pragma once

#include <bitset>

#include "history/episode_tracker.h"
#include "history/history_store.h"
#include "history/server/series_sampler.h"
#include "history/server/statement_reader.h"

namespace fastpaths {

// A HistorySampler is too large for the stack.
class HistorySampler {
 public:
  // Continues the history that the postmaster or an earlier collector has left on the board.
  explicit HistorySampler(Timestamp now);

  // Samples each process once. `waits` has one element for each PGPROC, and is refreshed here. `clock_steps`
  // counts the jumps of the system clock so far.
  void run_cycle(Wait* waits, Timestamp now, uint64_t clock_steps);

  // Stores the row of the second that has just ended.
  void end_second(Timestamp now, uint64_t clock_steps);

  // Called when the server shuts down. Stores the incomplete current second, and closes all episodes.
  void shut_down(Timestamp now, uint64_t clock_steps);

 private:
  class TrackerContext;

  // The first TimelineValues are the sampled times by process state, and kIdleMs is the last of them.
  static constexpr size_t kProcessStateCount = kIdleMs + 1;

  // Identifies the process title that a backend had in the previous cycle, if the backend was idle. Otherwise
  // both members are zero.
  struct IdleTitle {
    int32_t pid;
    uint64_t title_seq;

    bool matches(int32_t current_pid, uint64_t current_title_seq) const {
      return pid == current_pid && title_seq == current_title_seq;
    }
  };

  // A statement without a query id is identified by the hash of its normalized text. The hash is cached, so
  // that a long statement is not normalized again in every cycle.
  struct CachedTextHash {
    int32_t pid;
    uint64_t title_seq;
    uint64_t hash;
  };

  // Runs and seconds.
  void begin_run(Timestamp now);
  void end_run(Timestamp sampled_until);
  void store_current_second(Timestamp sampled_until);
  void clear_current_second();

  // Sampling.
  void sample_all_processes(Wait* waits, Timestamp now);
  void prefetch_process(uint32_t proc_number, const Wait& wait);
  void sample_process(uint32_t proc_number, Wait& wait, Timestamp now);
  bool is_still_idle(uint32_t proc_number, const Wait& wait) const;
  bool read_backend_entry(uint32_t proc_number, Wait& wait, Timestamp now, ProcessSample& sample) const;
  void count_working_process(uint32_t proc_number, const ProcessSample& sample);
  TextKey identify_and_store_statement(uint32_t proc_number, const ProcessSample& sample);

  // Episodes and blockers.
  bool resume_episode(const Episode& episode);
  void collect_blocker_pids(const Wait* waits);
  bool may_be_blocker(int32_t pid) const { return blocker_bitmap_[static_cast<uint16_t>(pid)]; }
  void wipe_queries_if_settings_changed();
  void store_open_episodes();
  void publish();

  HistoryStore store_;
  SeriesSampler series_;
  StatementReader statement_reader_;

  // These arrays have one element for each PGPROC.
  EpisodeTracker* trackers_;
  IdleTitle* idle_titles_;
  CachedTextHash* text_hashes_;
  SampledProcess* processes_;

  // The blockers of all open episodes, indexed by the low 16 bits of their pids. False positives are
  // possible.
  std::bitset<1 << 16> blocker_bitmap_;

  Timestamp run_start_ = 0;  // zero while no run is in progress
  Timestamp earliest_episode_start_ = 0;
  Timestamp last_cycle_time_ = 0;
  uint64_t clock_steps_ = 0;                     // as of the last cycle
  TextsToWipe last_wiped_ = TextsToWipe::kNone;  // what was last wiped from the open episodes
  bool has_closed_episode_ = false;              // in this cycle
  bool open_episodes_changed_ = false;           // since they were last stored

  // The second that is being sampled. The two arrays and samples_ count samples, which store_current_second()
  // converts to milliseconds.
  int64_t current_second_ = 0;
  uint64_t cycles_in_second_ = 0;
  Timestamp first_second_start_ = 0;  // the server's start; zero after its first second
  std::array<uint64_t, kProcessStateCount> samples_by_state_{};              // indexed by TimelineValue
  std::array<uint64_t, kWaitEventTypes.size() + 1> samples_by_wait_type_{};  // as in GlobalState::sampled_ms
  bool has_uncounted_work_ =
      false;  // a process that was not idle all the time had pg_fastpaths.track_locks off
  SampleSet samples_;

  GroupEncoder encode_group_;
};

}  // namespace fastpaths
