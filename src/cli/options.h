// The command line: ps's three styles of option, and our own.
#pragma once

#include "cli/ps/selection.h"
#include "cli/ps/table.h"

namespace fastpaths {

enum class Report { kProcesses, kHistory, kBlockers, kMetrics, kCrash };

struct Options {
  Report report = Report::kProcesses;
  bool json = false;
  double watch_seconds = 0;  // zero to report once
  std::string data_directory;
  bool as_ps = false;  // some option of ps was given, so the postmaster is listed too
  Selection selection;
  std::vector<Field> fields;  // empty if the command line asks for no particular ones
  std::string default_fields;
  std::vector<SortKey> sort;
  std::string forest_indent;
  TableLayout layout{};
};

// Empty if there is nothing left to do, as after --help. Throws on a bad call.
std::optional<Options> parse_options(int argc, const char* const* argv);

}  // namespace fastpaths
