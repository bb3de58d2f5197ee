// Holds what the screen of --watch shows about one moment, which is the present or a second of the history. A
// snapshot does not change, so the screen can be paused.
#pragma once

#include <list>

#include "advice/advice.h"
#include "cli/ps/kernel_stats.h"
#include "cli/screen/watched_servers.h"

namespace fastpaths {

// The numbers are totals over all servers. A number that is not known is nullopt.
struct ServerRates {
  std::optional<double> transactions;
  std::optional<double> errors;
  std::optional<double> connects;
  std::optional<double> overflows;  // lock requests that found no free fast-path slot
};

// The average numbers of connections in a second of the history.
struct PastConnections {
  double active = 0;
  double idle_in_transaction = 0;
  double idle = 0;
  uint64_t limit = 0;  // for ordinary roles
};

struct Snapshot {
  Timestamp time = 0;
  bool is_present = false;
  std::string server_names;

  // In the history, these are only the processes whose activity lasted a second or blocked others.
  std::vector<ProcessRow> processes;

  std::vector<ProcessRow> tree;  // as --blockers arranges it
  std::string tree_problem;      // says why the tree is not known, or is empty

  ServerRates rates;
  std::vector<std::optional<double>> recent_load;  // the working processes in each of the latest seconds
  std::optional<std::map<std::string, double>> processes_by_wait;
  size_t max_connections = 0;                       // only in the present
  std::optional<PastConnections> past_connections;  // only in the history
  std::string warning;

  // The rows of the history point to these, and so never ask the kernel about a pid.
  std::list<ServerInfo> past_servers;
};

Snapshot take_present_snapshot(const WatchedServers& servers, bool collapses_waiters);
Snapshot take_past_snapshot(const WatchedServers& servers, Timestamp time, bool collapses_waiters);

// The findings of the 15 minutes before a snapshot.
struct SnapshotFindings {
  std::string text;      // as --advice prints it
  std::string headline;  // about the worst finding that has not ended, or else about the worst one that has
  Severity severity = Severity::kHarmless;  // of the worst finding that has not ended
};

SnapshotFindings read_findings(const WatchedServers& servers, const Snapshot& snapshot, size_t screen_width);

// Returns the table of --top for the minute before a snapshot. `group_by` is in the syntax of --by.
std::string read_top(const WatchedServers& servers, const Snapshot& snapshot, const std::string& group_by,
                     size_t screen_width);

}  // namespace fastpaths
