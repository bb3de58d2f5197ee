// Implements pg_fastps --at, which shows the episodes that were in progress at one time. An episode is a
// statement, wait or idle transaction that lasted at least a second, or that blocked other processes.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// Converts each episode to a row that describes its process as of `time`. The rows are ordered by pid.
std::vector<ProcessRow> episodes_to_rows(const ServerInfo& server, const EpisodeList& episodes,
                                         Timestamp time);

// Formats rows from episodes_to_rows() as a tree in which each waiter is indented under its blocker. With
// `collapses_waiters`, many processes that wait for the same thing share one line.
std::string format_episode_tree(std::vector<ProcessRow> rows, const ListingOptions& listing,
                                bool collapses_waiters);

// Returns a table, JSON or, with --blockers, a tree.
ReportOutput report_at_time(const HistorySource& source, const Options& options);

}  // namespace fastpaths
