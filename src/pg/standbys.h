// Finds out what the commits that wait for synchronous replication are waiting for. Everything is read
// without a lock, so a result can mix two moments.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

struct WaitingCommit {
  int32_t pid;
  XLogRecPtr lsn;
};

// Returns the commit that waits for the lowest LSN, which is the oldest.
std::optional<WaitingCommit> find_oldest_waiting_commit();

// A standby that is connected, and that synchronous_standby_names lists.
struct SynchronousStandby {
  int32_t wal_sender_pid;
  XLogRecPtr flush_lsn;
  XLogRecPtr replay_lsn;
};

template <class Visit>
void for_each_synchronous_standby(Visit visit) {
  for (int i = 0; i < max_wal_senders; ++i) {
    const volatile WalSnd& sender = WalSndCtl->walsnds[i];
    const auto pid = static_cast<int32_t>(sender.pid);
    if (pid != 0 && sender.sync_standby_priority > 0)
      visit(SynchronousStandby{pid, sender.flush, sender.apply});
  }
}

// How many standbys must confirm a commit.
inline int required_standby_count() { return SyncRepConfig != nullptr ? SyncRepConfig->num_sync : 0; }

}  // namespace fastpaths
