// Looks at every process in each round, and adds what it sees to the past once a second.
#pragma once

#include <bitset>

#include "history/episode_tracker.h"
#include "history/history_store.h"
#include "history/server/statement_reader.h"

namespace fastpaths {

// Large: it holds all the working memory.
class HistorySampler {
 public:
  // Goes on with the past that the postmaster or an earlier collector has left on the board.
  explicit HistorySampler(Timestamp now);

  // `waits` has one for each slot. `clock_steps` is that of the Round.
  void sample(Wait* waits, Timestamp now, uint64_t clock_steps);

  // For a server that is shutting down: stores the part of a second that is in hand, and ends all episodes.
  void finish(Timestamp now, uint64_t clock_steps);

 private:
  struct Context;
  struct Idle {
    int32_t pid;
    uint64_t title_seq;
  };

  // Spares a statement without a query id from being normalized again in each round.
  struct HashedText {
    int32_t pid;
    uint64_t title_seq;
    uint64_t hash;
  };

  static size_t bit_of(int32_t pid) { return static_cast<uint16_t>(pid); }

  bool resume(const Episode& episode);
  bool is_still_idle(uint32_t proc_number, const Wait& wait) const;
  void see(uint32_t index, Wait& wait, Timestamp now);
  void find_blocker_pids(const Wait* waits);
  void count(uint32_t proc_number, const ProcessSample& sample);
  TextKey identify(uint32_t proc_number, const ProcessSample& sample);
  void add_counter_increases(const Counts& counts, Timestamp now);
  void finish_second(Timestamp sampled_until);
  void clear_second();
  void begin_run(Timestamp now);
  void end_run(Timestamp sampled_until);
  void look_at_all(Wait* waits, Timestamp now);
  void publish();

  HistoryStore store_;
  StatementReader statements_;
  EpisodeTracker* trackers_;
  Idle* idle_at_;
  HashedText* hashed_texts_;
  std::bitset<1 << 16> blocker_pids_;  // by the low bits of their pids
  Timestamp run_ = 0;                  // as in Frame; zero until the first round of a run
  Timestamp floor_ = 0;                // no episode begins before it
  Timestamp server_start_ = 0;         // zero unless the second in hand is the server's first
  Timestamp last_round_ = 0;
  uint64_t clock_steps_ = 0;
  TextsToWipe wiped_ = TextsToWipe::kNone;  // from the open episodes
  bool has_closed_ = false;
  bool open_episodes_changed_ = false;

  // The second in hand.
  int64_t second_ = 0;
  uint64_t rounds_ = 0;
  std::array<uint64_t, kIdleMs + 1> processes_{};
  std::array<uint64_t, kWaitTypes.size() + 1> by_wait_type_{};
  SampleSet samples_;

  std::array<CounterSnapshot, 2> readings_;
  Encoder<512, 0> work_;
};

}  // namespace fastpaths
