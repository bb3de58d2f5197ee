// --at: the episodes of one moment.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// As rows of that moment.
std::vector<ProcessRow> episodes_to_rows(const ServerInfo& server, const EpisodeList& episodes,
                                         Timestamp time);

// The tree of who waited for whom.
std::string format_episode_tree(std::vector<ProcessRow> rows, const ListingOptions& listing,
                                bool collapses_waiters);

ReportOutput report_at_time(const HistorySource& source, const Options& options);

}  // namespace fastpaths
