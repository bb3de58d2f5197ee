// Derives the advice of the HTML report from the activity history (the server's samples of earlier activity)
// alone. Advice that needs the system catalogs is given only by pg_fast_advice().
#pragma once

#include "cli/source/history_source.h"

namespace fastpaths {

// The members mean the same as the columns of pg_fast_advice().
struct HistoryAdvice {
  std::string severity, kind, advice, query;
};

// Returns the advice with the most harmful problem first. `samples` must be the samples of `window`, read
// with `resolution`. Only kBySecond is fine enough to show whether deadlock checks caused the waits on
// LWLock:LockManager.
std::vector<HistoryAdvice> advise_on_history(const HistorySource& source, Window window,
                                             const Samples& samples, SampleResolution resolution);

}  // namespace fastpaths
