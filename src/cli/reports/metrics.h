// Formats the output of --metrics, which is in Prometheus's text format.
#pragma once

#include "cli/source/live_board.h"

namespace fastpaths {

// The number of series for each server has a fixed limit, because no label contains a pid or a statement. A
// series whose value is unknown is left out.
std::string format_metrics(const LiveBoards& boards);

}  // namespace fastpaths
