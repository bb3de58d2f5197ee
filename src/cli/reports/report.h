// One report, as it has been requested.
#pragma once

#include "cli/reports/request.h"
#include "cli/source/source.h"

namespace fastpaths {

struct Output {
  std::string text;
  bool matched;
  std::string caveat = {};  // for the error output
};

Output make_report(const Sources& sources, const Request& request);

void show(const Output& output);

}  // namespace fastpaths
