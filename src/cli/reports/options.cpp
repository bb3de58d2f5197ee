// Checks that the options of a command line make sense together, so that none is silently ignored.
#include "cli/reports/options.h"

#include "cli/text/output.h"

namespace fastpaths {
namespace {

// Whether the report summarizes a period of the activity history, which is the server's samples of earlier
// activity.
bool takes_window(ReportType report) {
  return report == ReportType::kAdvice || report == ReportType::kEvents || report == ReportType::kTop ||
         report == ReportType::kHtmlReport;
}

bool writes_file(ReportType report) {
  return report == ReportType::kHtmlReport || report == ReportType::kRecord ||
         report == ReportType::kNormalize;
}

// The name of the report's option, for error messages.
const char* option_name(ReportType report) {
  switch (report) {
    case ReportType::kProcesses: break;
    case ReportType::kTitleHistory: return "--history";
    case ReportType::kBlockers: return "--blockers";
    case ReportType::kMetrics: return "--metrics";
    case ReportType::kCrash: return "--crash";
    case ReportType::kSessions: return "--sessions";
    case ReportType::kAdvice: return "--advice";
    case ReportType::kEvents: return "--events";
    case ReportType::kTop: return "--top";
    case ReportType::kHtmlReport: return "--report";
    case ReportType::kRecord: return "--record";
    case ReportType::kNormalize: return "--normalize";
  }
  // The default report has no option of its own. Its only conflicts are those of --json, so the message names
  // that option.
  return "--json";
}

Failure conflict_with_report(const char* description, ReportType report) {
  return Failure("{} cannot be combined with {}", description, option_name(report));
}

// Checks that the report can use the options that it shares with ps.
void check_ps_options(const Options& options) {
  const ReportType report = options.report;
  const ListingOptions& listing = options.listing;

  const bool has_fixed_columns = options.json || report == ReportType::kTitleHistory ||
                                 report == ReportType::kMetrics || report == ReportType::kSessions;
  if (has_fixed_columns && !listing.fields.empty()) {
    // The table of --crash can have any columns, so in that report the conflict is with --json.
    const char* other_option = report == ReportType::kCrash ? "--json" : option_name(report);
    throw Failure("choosing columns (-o, -f, u) cannot be combined with {}", other_option);
  }

  const bool is_process_table = report == ReportType::kProcesses && !options.json;
  if (!is_process_table && !listing.forest_indent.empty()) throw conflict_with_report("--forest", report);

  const bool needs_all_processes =
      report == ReportType::kBlockers || report == ReportType::kMetrics || report == ReportType::kSessions;
  const bool selects_or_sorts = listing.selection.has_criteria() || !listing.sort_keys.empty();
  if (needs_all_processes && selects_or_sorts)
    throw conflict_with_report("selecting or sorting (-p, -u, -C, --ppid, --sort)", report);
}

// Checks that each option for the activity history comes with a report that uses it.
void reject_unused_history_options(const Options& options) {
  const ReportType report = options.report;

  const bool has_window = !options.since.empty() || !options.until.empty();
  if (has_window && !takes_window(report))
    throw Failure("a window (--since, --until) needs --advice, --events, --top or --report");
  if (has_window && !options.at.empty() && report == ReportType::kAdvice)
    throw Failure("--at cannot be combined with a window (--since, --until)");

  if (!options.group_by.empty() && report != ReportType::kTop) throw Failure("--by needs --top");
  if (options.compare && report != ReportType::kTop) throw Failure("--compare needs --top");

  const bool has_recorder_option = options.once || !options.keep.empty() || options.max_size;
  if (has_recorder_option && report != ReportType::kRecord)
    throw Failure("each of --once, --keep and --max-size needs --record");

  const bool writes_recording = report == ReportType::kRecord || report == ReportType::kNormalize;
  const bool can_read_file = options.is_about_history() && !writes_recording;
  if (!options.from_file.empty() && !can_read_file)
    throw Failure("--from needs --advice, --at, --events, --top, --report or --watch");

  const bool takes_time = report == ReportType::kProcesses || report == ReportType::kBlockers ||
                          report == ReportType::kSessions || report == ReportType::kAdvice;
  if (!options.at.empty() && !takes_time) throw conflict_with_report("--at", report);
}

// Checks that a request about the activity history has no option that applies only to other requests.
void reject_options_unsupported_by_history(const Options& options) {
  const ListingOptions& listing = options.listing;

  // --at and --watch are the only requests about the history that list processes.
  const bool has_listing_options = listing.imitates_ps || !listing.sort_keys.empty();
  const bool lists_processes =
      (!options.at.empty() || options.watch_seconds > 0) && options.report != ReportType::kAdvice;
  if (!lists_processes && has_listing_options)
    throw conflict_with_report("selecting processes or columns", options.report);

  if (options.json && writes_file(options.report)) throw conflict_with_report("--json", options.report);
  const bool has_screen =
      !options.json && (options.report == ReportType::kProcesses || options.report == ReportType::kBlockers);
  if (options.watch_seconds > 0 && !has_screen) {
    throw Failure(
        "--watch cannot be combined with {} on the activity history; its screen has keys for the top "
        "statements and the findings",
        option_name(options.report));
  }
  if (listing.needs_kernel_stats() || !listing.forest_indent.empty())
    throw Failure(
        "--forest, -C and the columns that come from the kernel (such as rss and time) cannot be used with "
        "the activity history");
}

}  // namespace

bool Options::is_about_history() const {
  const bool watches_file = watch_seconds > 0 && !from_file.empty();
  return !at.empty() || watches_file || takes_window(report) || writes_file(report);
}

void check_option_combination(const Options& options) {
  check_ps_options(options);
  reject_unused_history_options(options);
  if (options.is_about_history()) reject_options_unsupported_by_history(options);
  if (options.unfold && options.report != ReportType::kBlockers) throw Failure("--unfold needs --blockers");
  if (options.report == ReportType::kCrash && options.listing.needs_kernel_stats())
    throw conflict_with_report("-C and the columns that come from the kernel (such as rss and time)",
                               options.report);
}

}  // namespace fastpaths
