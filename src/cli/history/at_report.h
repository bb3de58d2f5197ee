// Implements pg_fastps --at, which shows what the server was doing at an earlier time.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

ReportOutput report_at_time(const HistorySource& source, const Options& options);

// Returns the tree of --blockers for that time. The HTML report shows such trees too.
ReportOutput report_blockers_at(const HistorySource& source, Timestamp time, const ListingOptions& listing,
                                bool collapses_waiters);

}  // namespace fastpaths
