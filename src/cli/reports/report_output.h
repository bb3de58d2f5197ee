// Defines what every report returns.
#pragma once

#include <string>
#include <vector>

namespace fastpaths {

struct ReportOutput {
  std::string text;                        // for stdout
  bool has_matches;                        // if false, the exit status is kNothingMatched
  std::vector<std::string> warnings = {};  // for stderr; empty strings are skipped
};

}  // namespace fastpaths
