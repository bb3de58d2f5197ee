// One report, as it has been requested.
#pragma once

#include "cli/ps/cpu_meter.h"
#include "cli/reports/options.h"
#include "cli/source/source.h"

namespace fastpaths {

struct Output {
  std::string text;
  bool matched;
  std::vector<std::string> caveats = {};  // for the error output; an empty one is left out
};

// With a meter, shares of a processor are those since its last report.
Output make_report(const Sources& sources, const Request& request, CpuMeter* meter = nullptr);

void show(const Output& output);

}  // namespace fastpaths
