// --top: where the time went.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// What stands for its statement in a table.
std::string describe_query(const DecodedSampleGroup& kind);

std::string describe_wait(const DecodedSampleGroup& kind);

Output report_top(const HistorySource& source, const Request& request);

}  // namespace fastpaths
