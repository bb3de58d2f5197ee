// Times the commits that wait for a synchronous standby, and notes which standbys they wait for. The
// collector (our sampling background worker) runs this, because the server does not record when such a wait
// began.
#pragma once

#include "history/counter_increases.h"
#include "pg/standbys.h"

namespace fastpaths {

class StandbyWatcher {
 public:
  // `samples` is the number of processes that this cycle has found waiting for a standby.
  void end_cycle(uint64_t samples, Timestamp now);

  // Returns nothing if no commit has waited in this second. The texts are valid until the next cycle.
  std::optional<GroupValues<CounterGroup>> waits_of_second(double ms_per_sample) const;

  void clear_second() {
    samples_ = 0;
    longest_wait_micros_ = 0;
  }

 private:
  void describe_standbys(XLogRecPtr awaited_lsn);

  WaitingCommit oldest_commit_{};
  Timestamp oldest_commit_seen_at_ = 0;

  uint64_t samples_ = 0;
  int64_t longest_wait_micros_ = 0;
  bool lacks_standbys_ = false;  // fewer standbys are connected than must confirm a commit
  FixedText<256> standbys_{};
  FixedText<256> setting_{};
};

}  // namespace fastpaths
