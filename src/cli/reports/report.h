// Builds the reports about the processes of running and crashed servers.
#pragma once

#include "cli/ps/kernel_stats.h"
#include "cli/reports/options.h"
#include "cli/source/crashed_board.h"
#include "cli/source/live_board.h"

namespace fastpaths {

struct ReportOutput {
  std::string text;
  bool has_matches;
  std::vector<std::string> warnings = {};  // for the error output; an empty one is left out
};

// With a meter, shares of a processor are those since its last report.
ReportOutput make_live_report(const LiveBoards& boards, const Options& options, CpuMeter* meter = nullptr);

// The report of --crash.
ReportOutput report_crashes(const CrashedBoards& boards, const Options& options);

void print_report(const ReportOutput& output);

// The table of --history.
std::string format_title_history(const std::vector<TimedTitle>& titles, const TableLayout& layout);

// These functions return a warning if a listing is incomplete or out of date, and otherwise an empty string.
std::string visibility_warning(const ServerInfo& server);
std::string blockers_warning(const std::vector<ProcessRow>& rows);

}  // namespace fastpaths
