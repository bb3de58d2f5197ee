// Makes one row of advice for each cause, out of all that the board has on each statement.
#pragma once

#include "advice/advice_rules.h"

namespace fastpaths {

struct Finding {
  QueryKey query;
  uint32_t session_user;
  uint32_t root;  // of the evidence's table
  const Rule* rule;
  const Evidence* evidence;       // of the heaviest that went into it
  DiagnosisTable::Values values;  // the sums of all those
  uint64_t waited_ms;
};

// The time that a statement was seen on LWLock:LockManager.
struct StatementWait {
  uint32_t datid;
  uint32_t session_user;
  uint64_t query_id;
  uint64_t ms;
  uint64_t ms_beside_queue;  // of that, while many were queued for heavyweight locks
};

// Returns how many findings are left. `waits` are sorted by their first three members; those that are given
// to a finding are zeroed.
size_t merge_findings(Finding* findings, size_t count, StatementWait* waits, size_t wait_count,
                      void (*check_interrupts)());

// What has no finding may be the time of statements that followed one in its transaction. Gives them their
// share of it, by their share of the requests, and returns what is left.
uint64_t share_among_later_statements(Finding* findings, size_t count, uint64_t ms, uint64_t other_requests);

// Without its query. Empty if it is not worth a row.
std::optional<Advice> advice_for(const Finding& finding, const Workload& workload, const IndexUse& index_use,
                                 bool hides_waits = false);

}  // namespace fastpaths
