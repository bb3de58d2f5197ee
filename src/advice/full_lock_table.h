// Declares the one row of advice about a full shared lock table, which names the failures and their cause.
#pragma once

#include "advice/findings.h"

namespace fastpaths {

struct FullLockTable {
  Finding failure;  // the statement that filled the table or, if no such statement failed, the most frequent
                    // victim
  uint64_t other_failures = 0;   // how often other statements failed
  std::optional<Finding> cause;  // the finding that explains why the transactions took so many locks
};

// Removes the failures from the merged findings, together with the findings that explain them. There must be
// at least one failure.
FullLockTable take_full_lock_table(TempVector<Finding>& findings, const Workload& workload);

// `when` is the beginning of the first sentence, such as "At 03:12:45".
Advice advise_on_full_lock_table(const FullLockTable& full, const char* when, const Workload& workload);

}  // namespace fastpaths
