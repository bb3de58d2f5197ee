// See statement_report.h.
#include "server/statement_report.h"

namespace fastpaths {

void report_statement(const Statement& statement) {
  const StatementLocks& locks = tap.statement;
  if (std::max<uint64_t>(locks.peak_added, locks.overflows) < static_cast<uint64_t>(settings.spike_min_locks))
    return;
  const Spike spike{0,
                    GetCurrentTimestamp(),
                    MyProcPid,
                    MyDatabaseId,
                    statement.query_id,
                    locks.requests,
                    locks.overflows,
                    backend.owner.userid};
  if (!backend.slot->spikes.push(spike)) backend.slot->counters[kDroppedSpikes].increment();
}

}  // namespace fastpaths
