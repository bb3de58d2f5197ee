// --watch: repeats a report until the user, the reader of the pipe or the server has had enough.
#pragma once

#include "cli/options.h"
#include "cli/text/failure.h"

namespace fastpaths {

ExitStatus watch(std::vector<Server>& servers, const Options& options);

}  // namespace fastpaths
