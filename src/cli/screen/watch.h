// --watch: repeats a report until the user, the reader of the pipe or the server has had enough.
#pragma once

#include "cli/reports/options.h"
#include "cli/source/live_board.h"
#include "cli/text/output.h"

namespace fastpaths {

ExitStatus watch(const LiveBoards& boards, const Options& options);

}  // namespace fastpaths
