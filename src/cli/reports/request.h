// What a run of pg_fastps has been asked for.
#pragma once

#include "cli/ps/listing.h"

namespace fastpaths {

enum class Report { kProcesses, kHistory, kBlockers, kMetrics, kCrash };

struct Request {
  Report report = Report::kProcesses;
  bool json = false;
  bool unfold = false;
  double watch_seconds = 0;  // zero to report once
  std::string data_directory;
  Listing listing;
};

// Throws if some part of it would have no effect.
void check_combination(const Request& request);

}  // namespace fastpaths
