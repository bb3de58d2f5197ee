// See request.h.
#include "cli/reports/options.h"

#include "cli/text/failure.h"

namespace fastpaths {

void check_combination(const Request& request) {
  const Report report = request.report;
  const Listing& listing = request.listing;
  const auto refuse_if = [&](bool given, const char* what) {
    static constexpr std::array kNames{"--json", "--history", "--blockers", "--metrics",  "--crash",
                                       "--top",  "--report",  "--record",   "--normalize"};
    if (given) throw Failure("{} cannot be combined with {}", what, kNames[static_cast<size_t>(report)]);
  };
  if (request.json || report == Report::kTitleHistory || report == Report::kMetrics)
    refuse_if(!listing.fields.empty(), "choosing columns (-o, -f, u)");
  if (request.json || report != Report::kProcesses) refuse_if(!listing.forest_indent.empty(), "--forest");
  if (report == Report::kBlockers || report == Report::kMetrics)
    refuse_if(listing.selection.has_criteria() || !listing.sort.empty(),
              "selecting or sorting (-p, -u, -C, --ppid, --sort)");
  const auto need = [](bool given, const char* what, bool is_there, const char* needed) {
    if (given && !is_there) throw Failure("{} needs {}", what, needed);
  };
  need(!request.since.empty() || !request.until.empty(), "a window (--since, --until)",
       report == Report::kTop || report == Report::kPage, "--top or --report");
  need(!request.by.empty(), "--by", report == Report::kTop, "--top");
  need(request.once || !request.keep.empty() || request.max_size, "each of --once, --keep and --max-size",
       report == Report::kRecord, "--record");
  need(!request.recording.empty(), "--from", request.is_about_history() && report < Report::kRecord,
       "--at, --top or --report");
  if (report != Report::kProcesses && report != Report::kBlockers) refuse_if(!request.at.empty(), "--at");
  if (report >= Report::kTop)
    refuse_if(listing.as_ps || !listing.sort.empty(), "selecting processes or columns");
  if (report >= Report::kPage) refuse_if(request.json, "--json");
  if (request.is_about_history() && request.watch_seconds > 0) throw Failure("--watch is for the present");
  if (request.is_about_history() && (listing.needs_kernel() || !listing.forest_indent.empty()))
    throw Failure("the past has none of the kernel's columns, and no --forest");
  if (request.unfold && report != Report::kBlockers) throw Failure("--unfold needs --blockers");
  if (report != Report::kCrash) return;
  refuse_if(listing.needs_kernel(), "what only a live process has (-C, and columns such as rss and time)");
}

}  // namespace fastpaths
