// --watch: repeats a report until the user, the reader of the pipe or the server has had enough.
#pragma once

#include "cli/failure.h"
#include "cli/options.h"

namespace fastpaths {

ExitStatus watch(std::vector<Server>& servers, const Options& options);

}  // namespace fastpaths
