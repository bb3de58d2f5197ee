// One report, as the options ask for it.
#pragma once

#include "cli/options.h"

namespace fastpaths {

struct Output {
  std::string text;
  bool matched;
  std::string caveat = {};  // for the error output
};

// Selects and orders the rows.
std::vector<Row> arranged(std::vector<Row> rows, const Options& options);

Output make_report(const std::vector<Server>& servers, const Options& options);

void show(const Output& output);

}  // namespace fastpaths
