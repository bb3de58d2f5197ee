// Implements pg_fastps --events, which lists what has changed the server.
#pragma once

#include "cli/reports/report.h"

namespace fastpaths {

ReportOutput report_events(const HistorySource& source, const Options& options);

}  // namespace fastpaths
