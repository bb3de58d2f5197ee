// See request.h.
#include "cli/reports/options.h"

#include "cli/text/output.h"

namespace fastpaths {

void check_option_combination(const Options& options) {
  const ReportType report = options.report;
  const ListingOptions& listing = options.listing;
  const auto refuse_if = [&](bool given, const char* what) {
    static constexpr std::array kNames{"--json", "--history", "--blockers", "--metrics",  "--crash",
                                       "--top",  "--report",  "--record",   "--normalize"};
    if (given) throw Failure("{} cannot be combined with {}", what, kNames[static_cast<size_t>(report)]);
  };
  if (options.json || report == ReportType::kTitleHistory || report == ReportType::kMetrics)
    refuse_if(!listing.fields.empty(), "choosing columns (-o, -f, u)");
  if (options.json || report != ReportType::kProcesses) refuse_if(!listing.forest_indent.empty(), "--forest");
  if (report == ReportType::kBlockers || report == ReportType::kMetrics)
    refuse_if(listing.selection.has_criteria() || !listing.sort_keys.empty(),
              "selecting or sorting (-p, -u, -C, --ppid, --sort)");
  const auto need = [](bool given, const char* what, bool is_there, const char* needed) {
    if (given && !is_there) throw Failure("{} needs {}", what, needed);
  };
  need(!options.since.empty() || !options.until.empty(), "a window (--since, --until)",
       report == ReportType::kTop || report == ReportType::kHtmlReport, "--top or --report");
  need(!options.group_by.empty(), "--by", report == ReportType::kTop, "--top");
  need(options.once || !options.keep.empty() || options.max_size, "each of --once, --keep and --max-size",
       report == ReportType::kRecord, "--record");
  need(!options.from_file.empty(), "--from", options.is_about_history() && report < ReportType::kRecord,
       "--at, --top or --report");
  if (report != ReportType::kProcesses && report != ReportType::kBlockers)
    refuse_if(!options.at.empty(), "--at");
  if (report >= ReportType::kTop)
    refuse_if(listing.has_ps_options || !listing.sort_keys.empty(), "selecting processes or columns");
  if (report >= ReportType::kHtmlReport) refuse_if(options.json, "--json");
  if (options.is_about_history() && options.watch_seconds > 0) throw Failure("--watch is for the present");
  if (options.is_about_history() && (listing.needs_kernel_stats() || !listing.forest_indent.empty()))
    throw Failure("the past has none of the kernel's columns, and no --forest");
  if (options.unfold && report != ReportType::kBlockers) throw Failure("--unfold needs --blockers");
  if (report != ReportType::kCrash) return;
  refuse_if(listing.needs_kernel_stats(),
            "what only a live process has (-C, and columns such as rss and time)");
}

}  // namespace fastpaths
