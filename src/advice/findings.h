// Turns findings into rows of advice. A finding is a diagnosis (one cause of a statement's fast-path
// overflows or failures) together with the rule of advice that applies to it. A statement often has several
// findings for one problem, so they are merged, and the statement's waits on LWLock:LockManager are divided
// among the findings that remain.
#pragma once

#include "advice/advice_rules.h"

namespace fastpaths {

struct Finding {
  QueryKey query;
  uint32_t session_user;
  uint32_t table_oid;  // the OID of evidence->table
  const Rule* rule;
  const Evidence* evidence;       // after merging, the evidence of the most important merged finding
  DiagnosisTable::Values values;  // after merging, these include the counts of all merged findings
  uint64_t waited_ms;             // this finding's share of the waits on LWLock:LockManager

  bool is_failure() const { return rule->has(Rule::kIsFailure); }
};

// The sampled time that one statement spent waiting on LWLock:LockManager.
struct StatementWait {
  uint32_t datid;
  uint32_t session_user;
  uint64_t query_id;
  uint64_t ms;
  uint64_t ms_during_long_queue;  // the part of `ms` in which many processes waited for heavyweight locks

  auto key() const { return std::tuple(datid, session_user, query_id); }
};

// Merges the findings in place, and returns how many remain. `waits` must be sorted by key(). If a statement
// has findings, its wait time is moved to them, and its element of `waits` is left with zero times.
size_t merge_findings(Finding* findings, size_t count, StatementWait* waits, size_t wait_count);

// When a statement fills the slots, later statements of its transaction overflow too. Their overflows are
// counted in the first statement's finding, but their waits are sampled under their own query ids, and so end
// up in `unexplained_ms`. This function assumes that each later overflow waited as long as each of the
// `non_overflow_requests`, which went to the shared lock table for another reason. It adds the resulting
// share of `unexplained_ms` to each finding that has later overflows. Returns the time that is still
// unexplained.
uint64_t attribute_waits_of_later_statements(Finding* findings, size_t count, uint64_t unexplained_ms,
                                             uint64_t non_overflow_requests);

// Returns the finding's wait time, or nothing if that is not known.
std::optional<uint64_t> known_wait_ms(const Finding& finding, const Workload& workload);

// Makes a finding from nothing but what the backend has recorded.
Finding make_finding_without_catalog(const DiagnosisKey& key, const DiagnosisTable::Values& values);

// Returns the row of advice for a finding that is not a failure, without the query and its id. Returns
// nothing for a harmless finding about a system catalog or a dropped table. With `hides_waits`, the text does
// not mention waits.
std::optional<Advice> advise_on_finding(const Finding& finding, const Workload& workload,
                                        const IndexUsage& index_usage, bool hides_waits);

}  // namespace fastpaths
