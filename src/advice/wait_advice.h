// Declares the advice about the sampled waits that have no blocker: commits that wait for a synchronous
// standby, and any other wait event that takes much of the time.
#pragma once

#include "advice/blame_causes.h"

namespace fastpaths {

// `behind_commits` has the waits for the locks of those commits, and may be null.
void add_standby_advice(const BlameCause* behind_commits, const AdviceContext& context, AdviceRows& rows);

// Waits on LWLock:LockManager are included only if lock_advice.h could not explain them.
void add_general_wait_advice(bool includes_lock_manager, const AdviceContext& context, AdviceRows& rows);

}  // namespace fastpaths
