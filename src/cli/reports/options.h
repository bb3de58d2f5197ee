// What a run of pg_fastps has been asked for.
#pragma once

#include "cli/ps/listing.h"

namespace fastpaths {

enum class ReportType {
  kProcesses,
  kTitleHistory,
  kBlockers,
  kMetrics,
  kCrash,
  kTop,
  kHtmlReport,
  kRecord,
  kNormalize
};

struct Options {
  ReportType report = ReportType::kProcesses;
  bool json = false;
  bool unfold = false;
  bool no_query_text = false;
  double watch_seconds = 0;  // zero to report once
  std::string data_directory;
  ListingOptions listing;

  // For the past, as they were written. Empty if they were not given.
  std::string from_file;  // to read instead of a server
  std::string at, since, until, group_by;
  std::string target_file;  // to write
  bool once = false;
  std::string keep;
  std::optional<int64_t> max_size;

  bool is_about_history() const { return !at.empty() || report >= ReportType::kTop; }
};

// Throws if some part of it would have no effect.
void check_option_combination(const Options& options);

}  // namespace fastpaths
