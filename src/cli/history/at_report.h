// Implements pg_fastps --at, which shows what the server was doing at an earlier time.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

ReportOutput report_at_time(const HistorySource& source, const Options& options);

// Returns the episodes that were in progress at that time, as rows.
std::vector<ProcessRow> read_episode_rows_at(const HistorySource& source, Timestamp time,
                                             std::vector<std::string>& warnings);

// Returns the rows from which the tree of --blockers is made for that time.
std::vector<ProcessRow> read_blocking_rows_at(const HistorySource& source, Timestamp time,
                                              std::vector<std::string>& warnings);

}  // namespace fastpaths
