// See request.h.
#include "cli/reports/request.h"

#include "cli/text/failure.h"

namespace fastpaths {

void check_combination(const Request& request) {
  const Report report = request.report;
  const Listing& listing = request.listing;
  const auto refuse_if = [&](bool given, const char* what) {
    static constexpr std::array kNames{"--json", "--history", "--blockers", "--metrics", "--crash"};
    if (given) throw Failure("{} cannot be combined with {}", what, kNames[static_cast<size_t>(report)]);
  };
  if (request.json || report == Report::kHistory || report == Report::kMetrics)
    refuse_if(!listing.fields.empty(), "choosing columns (-o, -f, u)");
  if (request.json || report != Report::kProcesses) refuse_if(!listing.forest_indent.empty(), "--forest");
  if (report == Report::kBlockers || report == Report::kMetrics)
    refuse_if(listing.selection.has_criteria() || !listing.sort.empty(),
              "selecting or sorting (-p, -u, -C, --ppid, --sort)");
  if (request.unfold && report != Report::kBlockers) throw Failure("--unfold needs --blockers");
  if (report != Report::kCrash) return;
  refuse_if(listing.needs_kernel(), "what only a live process has (-C, and columns such as rss and time)");
}

}  // namespace fastpaths
