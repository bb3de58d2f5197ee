// --at: the episodes of one moment.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// As rows of that moment.
std::vector<Row> rows_of(const Server& server, const std::vector<HistoryEpisode>& episodes, Timestamp time);

// The tree of who waited for whom.
std::string format_history_tree(std::vector<Row> rows, const Listing& listing, bool folds);

Output report_moment(const HistorySource& source, const Request& request);

}  // namespace fastpaths
