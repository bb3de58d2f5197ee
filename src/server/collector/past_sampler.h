// Looks at every process in each round, and adds what it sees to the past once a second.
#pragma once

#include <bitset>

#include "model/episode_tracker.h"
#include "model/past_store.h"
#include "server/pg/activity.h"

namespace fastpaths {

// Large: it holds all the working memory.
class PastSampler {
 public:
  // Takes over what an earlier collector has left, on this board or on that of a crash.
  explicit PastSampler(Timestamp now);

  // `waits` has one for each slot.
  void sample(Wait* waits, Timestamp now);

 private:
  struct Context;
  struct Idle {
    int32_t pid;
    uint64_t title_seq;
  };

  static size_t bit_of(int32_t pid) { return static_cast<uint16_t>(pid); }

  bool resume(const Episode& episode);
  bool is_still_idle(uint32_t slot, const Wait& wait) const;
  void see(uint32_t index, Wait& wait, Timestamp now);
  void fetch(uint32_t slot, const Wait* waits) const;
  void find_who_is_in_the_way(const Wait* waits);
  void count(uint32_t slot, const Glimpse& glimpse);
  TextKey identify(uint32_t slot, const Glimpse& glimpse);
  void add_growth(const Counts& counts, Timestamp now);
  void finish_second();
  void publish();

  std::optional<PastStore> store_;
  ActivityRecords records_;
  EpisodeTracker* trackers_;
  Idle* idle_at_;
  std::bitset<1 << 16> in_the_way_;  // by the low bits of their pids
  Timestamp floor_ = 0;
  Timestamp first_round_ = 0;  // zero unless this is the first collector since the server started
  bool has_closed_ = false;
  bool open_episodes_changed_ = false;

  // The second in hand.
  int64_t second_ = 0;
  uint64_t rounds_ = 0;
  std::array<uint64_t, kIdleMs + 1> processes_{};
  std::array<uint64_t, kWaitTypes.size() + 1> by_wait_type_{};
  SampleSet samples_;

  std::array<Reading, 2> readings_;
  Encoder<512, 0> work_;
  char* query_;
};

}  // namespace fastpaths
