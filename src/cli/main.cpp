// This is the entry point of pg_fastps, a ps for PostgreSQL. The program reads the extension's shared memory
// segment (the board), so it needs no connection. This file opens the boards or the history file that the
// requested report needs, and runs the report.
#include <clocale>

#include "cli/command_line.h"
#include "cli/history/advice_report.h"
#include "cli/history/at_report.h"
#include "cli/history/events_report.h"
#include "cli/history/normalize_recording.h"
#include "cli/history/recorder.h"
#include "cli/history/top_report.h"
#include "cli/page/html_report.h"
#include "cli/reports/report.h"
#include "cli/screen/watch.h"
#include "cli/source/discovery.h"
#include "cli/text/output.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

ExitStatus exit_status_for(const ReportOutput& output) {
  return output.has_matches ? kSuccess : kNothingMatched;
}

ReportOutput make_history_report(const HistorySource& source, const Options& options) {
  switch (options.report) {
    case ReportType::kAdvice: return report_advice(source, options);
    case ReportType::kEvents: return report_events(source, options);
    case ReportType::kTop: return report_top(source, options);
    case ReportType::kHtmlReport: return write_html_report(source, options);
    default: return report_at_time(source, options);
  }
}

// Runs --advice, --at, --events, --top or --report, which read the server's samples of earlier activity.
ExitStatus run_on_history(const Options& options) {
  const std::unique_ptr<HistorySource> source =
      options.from_file.empty() ? find_history(options.data_directory) : open_history_file(options.from_file);
  if (options.no_query_text) source->hide_query_text();
  const ReportOutput output = make_history_report(*source, options);
  print_report(output);
  for (const std::string& warning : source->warnings()) print_warning(warning);
  // The HTML page needs no warning, because the page itself says that statements were left out.
  if (options.no_query_text && options.report != ReportType::kHtmlReport) print_warning(kNoQueryTextWarning);
  return exit_status_for(output);
}

// `Boards` is LiveBoards or CrashedBoards.
template <class Boards>
void apply_no_query_text(const Boards& boards, const Options& options) {
  if (!options.no_query_text) return;
  for (const auto& board : boards) board->hide_query_text();
  print_warning(kNoQueryTextWarning);
}

ExitStatus run_on_crashed_servers(const Options& options) {
  const CrashedBoards boards = find_crashed_servers(options.data_directory);
  apply_no_query_text(boards, options);
  const ReportOutput output = report_crashes(boards, options, describe_memory_before_crash);
  print_report(output);
  return exit_status_for(output);
}

ExitStatus run_on_running_servers(const Options& options) {
  const LiveBoards boards = find_running_servers(options.data_directory);
  for (const auto& board : boards) {
    const std::string warning = visibility_warning(board->server());
    // The warning is about columns, and --metrics has none.
    if (!warning.empty() && options.report != ReportType::kMetrics) print_warning(warning);
  }
  apply_no_query_text(boards, options);
  if (options.watch_seconds > 0) {
    watch(boards, options);
    return kSuccess;
  }
  const ReportOutput output = make_live_report(boards, options);
  print_report(output);
  return exit_status_for(output);
}

ExitStatus run(const Options& options) {
  if (options.report == ReportType::kRecord) {
    run_recorder(options);
    return kSuccess;
  }
  if (options.report == ReportType::kNormalize) {
    print_report(normalize_recording(options));
    return kSuccess;
  }
  if (options.is_about_history() && options.watch_seconds > 0) {
    watch_history(options);
    return kSuccess;
  }
  if (options.is_about_history()) return run_on_history(options);
  if (options.report == ReportType::kCrash) return run_on_crashed_servers(options);
  return run_on_running_servers(options);
}

}  // namespace
}  // namespace fastpaths

int main(int argc, char** argv) {
  using namespace fastpaths;
  setlocale(LC_ALL, "");
  platform::prepare_process();
  platform::install_truncated_segment_handler("pg_fastps: the board was truncated while it was being read\n",
                                              kFailure);
  try {
    const std::optional<Options> options = parse_options(argc, argv);
    return options ? run(*options) : kSuccess;
  } catch (const Failure& failure) {
    for (const std::string& reason : failure.reasons) print_warning(reason);
    print_warning(failure.what());
    return kFailure;
  } catch (const std::exception& error) {
    print_warning(error.what());
    return kFailure;
  }
}
