// The advice that a past alone can give. What needs a catalog is left to pg_fast_advice().
#pragma once

#include "cli/source/history_source.h"

namespace fastpaths {

struct HistoryAdvice {
  std::string severity, kind, advice, query;
};

// Worst first. `samples` are those of the window; only those by the second can show a queue's checks.
std::vector<HistoryAdvice> advise_on_history(const HistorySource& source, Window window,
                                             const Samples& samples, SampleResolution resolution);

}  // namespace fastpaths
