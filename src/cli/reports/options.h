// Describes what the command line asks pg_fastps to do.
#pragma once

#include "cli/ps/listing.h"

namespace fastpaths {

enum class ReportType {
  kProcesses,     // the default
  kTitleHistory,  // --history
  kBlockers,      // --blockers
  kMetrics,       // --metrics
  kCrash,         // --crash
  kSessions,      // --sessions
  kAdvice,        // --advice
  kEvents,        // --events
  kTop,           // --top
  kHtmlReport,    // --report
  kRecord,        // --record
  kNormalize,     // --normalize
};

// Most members have the name of their option.
struct Options {
  ReportType report = ReportType::kProcesses;
  bool json = false;
  bool unfold = false;  // --blockers gives each waiter its own line
  bool no_query_text = false;
  double watch_seconds = 0;    // the interval of --watch, or zero to report only once
  std::string data_directory;  // empty to search for servers
  ListingOptions listing;

  // These are the options for the activity history, which is the server's samples of earlier activity. The
  // strings are not parsed yet, and are empty if their option was not given.
  std::string from_file;
  std::string at;
  std::string since;
  std::string until;
  std::string group_by;
  std::string target_file;  // the file of --report, --record or --normalize
  bool compare = false;
  bool once = false;
  std::string keep;
  std::optional<int64_t> max_size;  // in bytes

  // Whether the request is about the activity history, instead of the processes of a running or crashed
  // server.
  bool is_about_history() const;
};

// Throws if an option would have no effect in combination with the others.
void check_option_combination(const Options& options);

}  // namespace fastpaths
