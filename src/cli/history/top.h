// --top: where the time went.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

// What stands for its statement in a table.
std::string describe_query(const WorkKind& kind);

std::string describe_wait(const WorkKind& kind);

Output report_top(const PastSource& source, const Request& request);

}  // namespace fastpaths
