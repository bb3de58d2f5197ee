// Metrics in Prometheus's text format. A server has a fixed number of series; those not known are left out.
#pragma once

#include "cli/source/live_board.h"

namespace fastpaths {

std::string format_metrics(const LiveBoards& boards);

}  // namespace fastpaths
