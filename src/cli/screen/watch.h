// --watch: repeats a report until the user, the reader of the pipe or the server has had enough.
#pragma once

#include "cli/reports/options.h"
#include "cli/source/source.h"
#include "cli/text/failure.h"

namespace fastpaths {

ExitStatus watch(const Sources& sources, const Request& request);

}  // namespace fastpaths
