// See caveats.h.
#include "cli/reports/caveats.h"

#include <fmt/core.h>

namespace fastpaths {

std::string visibility_caveat(const Server& server) {
  if (server.are_processes_visible() || server.visibility == ProcessVisibility::kGone) return "";
  return fmt::format("{}, so the kernel's columns are unknown: {}",
                     server.visibility == ProcessVisibility::kHidden
                         ? fmt::format("{} hides this server", platform::kSystemTerms.process_list)
                         : "this server's pids are those of its container",
                     server.data_directory);
}

std::string blockers_caveat(const std::vector<Row>& rows) {
  int64_t lag = 0;
  for (const Row& row : rows) {
    if (row.finder_lacks_worker_slot)
      return "blockers are unknown: max_worker_processes leaves no slot for the worker that finds them";
    lag = std::max(lag, row.blockers_lag);
  }
  if (lag == 0) return "";
  return fmt::format("the blockers shown are up to {} s old", (lag - 1) / kMicrosPerSecond + 1);
}

}  // namespace fastpaths
