// --top: where the time went.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// What stands for its statement in a table.
std::string describe_query(const DecodedSampleGroup& sample_group);

std::string describe_wait(const DecodedSampleGroup& sample_group);

ReportOutput report_top(const HistorySource& source, const Options& options);

}  // namespace fastpaths
