// Builds the reports about the processes of running and crashed servers. Each server is read from its board,
// which is the extension's shared memory segment.
#pragma once

#include "cli/ps/kernel_stats.h"
#include "cli/reports/options.h"
#include "cli/reports/report_output.h"
#include "cli/source/crashed_board.h"
#include "cli/source/live_board.h"

namespace fastpaths {

// Returns the rows from which the tree of --blockers is made.
std::vector<ProcessRow> list_blocking_rows(const LiveBoards& boards);

// Makes the process listing, or the report of --history, --blockers or --metrics. With a `meter`, CPU usage
// is measured since the previous report with that meter, instead of over each process's lifetime.
ReportOutput make_live_report(const LiveBoards& boards, const Options& options, UsageMeter* meter = nullptr);

// Makes the report of --crash. `describe_memory` returns a paragraph for the heading of a crash, or an empty
// string.
ReportOutput report_crashes(const CrashedBoards& boards, const Options& options,
                            std::string (*describe_memory)(const CrashedBoard&, const Options&));

void print_report(const ReportOutput& output);

// Formats the table of --history.
std::string format_title_history(const std::vector<TimedTitle>& titles, const TableLayout& layout);

// Returns a warning if a running server's processes are not visible to this program, or else an empty string.
std::string visibility_warning(const ServerInfo& server);

// Returns a warning if the rows' blockers are out of date or cannot be found, or else an empty string.
std::string blockers_warning(const std::vector<ProcessRow>& rows);

constexpr const char* kNoQueryTextWarning = "statements are left out by --no-query-text";

}  // namespace fastpaths
