// Reads from the PGPROCs which commits are waiting for a synchronous standby.
#include "pg/standbys.h"

namespace fastpaths {

std::optional<WaitingCommit> find_oldest_waiting_commit() {
  std::optional<WaitingCommit> oldest;
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number) {
    const volatile PGPROC& proc = proc_at(proc_number);
    if (proc.syncRepState != SYNC_REP_WAITING) continue;
    const WaitingCommit commit{proc.pid, proc.waitLSN};
    if (commit.lsn != InvalidXLogRecPtr && (!oldest || commit.lsn < oldest->lsn)) oldest = commit;
  }
  return oldest;
}

}  // namespace fastpaths
