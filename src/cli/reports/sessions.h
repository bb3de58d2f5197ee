// Implements pg_fastps --sessions, which counts the client connections by application, role, host and state.
#pragma once

#include "cli/reports/options.h"
#include "cli/reports/report_output.h"
#include "cli/source/live_board.h"

namespace fastpaths {

ReportOutput report_live_sessions(const LiveBoards& boards, const Options& options);

// The counts are averages over the sampled second, or over a longer time if that has been downsampled.
ReportOutput report_sampled_sessions(const HistorySource& source, Timestamp time, const Options& options);

}  // namespace fastpaths
