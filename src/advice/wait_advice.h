// Declares the advice about the sampled waits that have no blocker: commits that wait for a synchronous
// standby, and any other wait event that takes much of the time.
#pragma once

#include "advice/blame_causes.h"

namespace fastpaths {

struct SampledWait {
  LostTime lost;
  Tally<Statement> statements;

  void add(const SampleGroup& group, const Series<SampleGroup>::Sample& sample) {
    lost.add(sample, sample.values[0]);
    add_if_known(statements, statement_of(group), sample.values[0]);
  }
};

// Adds up the samples that the reader may see, and for which is_wanted(wait_event_type, wait_event) is true.
SampledWait sum_waits(bool (*is_wanted)(std::string_view, std::string_view), const AdviceContext& context);

// Whether one of the other parts of the advice explains every such wait.
bool has_advice_of_its_own(const SampleGroup& group);

// The periods in which another row accounts for all of a statement's remaining waits.
using ExplainedStatements = TempMap<TextKey, TempVector<Window>>;

// `behind_commits` has the waits for the locks of those commits, and may be null.
void add_standby_advice(const BlameCause* behind_commits, const AdviceContext& context, AdviceRows& rows);

// Waits on LWLock:LockManager are included only if lock_advice.h could not explain them.
void add_general_wait_advice(bool includes_lock_manager, const ExplainedStatements& explained,
                             const AdviceContext& context, AdviceRows& rows);

}  // namespace fastpaths
