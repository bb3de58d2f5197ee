// What a run of pg_fastps has been asked for.
#pragma once

#include "cli/ps/listing.h"

namespace fastpaths {

enum class Report {
  kProcesses,
  kTitleHistory,
  kBlockers,
  kMetrics,
  kCrash,
  kTop,
  kPage,
  kRecord,
  kNormalize
};

struct Request {
  Report report = Report::kProcesses;
  bool json = false;
  bool unfold = false;
  bool no_query_text = false;
  double watch_seconds = 0;  // zero to report once
  std::string data_directory;
  Listing listing;

  // For the past, as they were written. Empty if they were not given.
  std::string recording;  // to read instead of a server
  std::string at, since, until, by;
  std::string file;  // to write
  bool once = false;
  std::string keep;
  std::optional<int64_t> max_size;

  bool is_about_history() const { return !at.empty() || report >= Report::kTop; }
};

// Throws if some part of it would have no effect.
void check_combination(const Request& request);

}  // namespace fastpaths
