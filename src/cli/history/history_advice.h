// Derives the advice of the HTML report from the activity history alone. Advice that needs the system
// catalogs is given only by pg_fast_advice().
#pragma once

#include "cli/source/history_source.h"

namespace fastpaths {

// The members mean the same as the columns of pg_fast_advice().
struct HistoryAdvice {
  std::string severity, kind, advice, query;
};

// Returns the advice with the most harmful problem first. `samples` must be the samples of `window`, read
// with `resolution`. Deadlock checks can be told from other waits on LWLock:LockManager only with kBySecond.
std::vector<HistoryAdvice> advise_on_history(const HistorySource& source, Window window,
                                             const Samples& samples, SampleResolution resolution);

}  // namespace fastpaths
