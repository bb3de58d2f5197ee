// Describes a server and its processes as pg_fastps lists them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "board/records.h"
#include "platform/platform.h"

namespace fastpaths {

// What the system shows of the server's processes. Short of all, it is not asked: their pids may be
// strangers'.
enum class ProcessVisibility { kFull, kHidden, kOtherNamespace, kGone };

struct ServerInfo {
  std::string data_directory;
  std::string cluster_name;
  int32_t postmaster_pid;
  platform::UserId os_user;
  uint32_t port;
  uint32_t max_connections;
  uint32_t reserved_connections;
  uint32_t size_index;  // of its fast-path arrays
  ProcessVisibility visibility;
  uint64_t system_identifier;

  bool are_processes_visible() const { return visibility == ProcessVisibility::kFull; }
};

// The paths of a server in a container may not exist for us.
inline bool is_same_directory(const std::string& a, const std::string& b) {
  if (a == b) return true;
  const auto first = platform::stat_file(a.c_str());
  const auto second = platform::stat_file(b.c_str());
  return first && second && first->is(*second);
}

struct ProcessRow;

class QueryTextReader {
 public:
  virtual ~QueryTextReader() = default;

  // In UTF-8 if its encoding is known.
  virtual std::optional<std::string> read_query(const ProcessRow& row) const = 0;
};

// Empty text and zero mean unknown.
struct ProcessRow {
  ProcessRow(const ServerInfo& its_server, Timestamp time) : server(&its_server), as_of(time) {}

  bool is_postmaster() const { return pid == server->postmaster_pid; }
  bool is_blocked() const { return wait_kind != kNoWait; }
  std::optional<int32_t> parent() const;

  // What pg_blocking_pids() gives.
  std::optional<std::vector<int32_t>> lock_blockers() const {
    return is_blocked() && wait_kind != kLockWait ? std::vector<int32_t>{} : blockers;
  }

  // The running statement, or the last one. It is read when first asked for.
  const std::optional<std::string>& query() const;
  void set_query(std::string text) { query_ = std::make_shared<std::optional<std::string>>(std::move(text)); }

  // So are the kernel's figures: most listings need none. Only for a server in sight, and
  // zeroed if the process has just exited.
  const platform::ProcessStats& kernel_stats() const;
  const platform::ProcessMemory& memory() const;

  const ServerInfo* server;
  const QueryTextReader* query_reader = nullptr;
  Timestamp as_of;
  int32_t pid = 0;
  std::optional<uint32_t> proc_number;  // by which its source finds it again
  std::string backend_type;
  std::string datname;
  std::string usename;
  std::optional<std::string> application_name;
  std::string client;
  std::string command;  // the title or, where that is unknown, its fixed part
  std::string activity;
  bool has_title = false;
  Timestamp activity_since = 0;
  Timestamp transaction_start = 0;
  uint64_t query_id = 0;
  bool is_query_hidden = false;  // query() gives a label, because of --no-query-text
  std::string wait_event_type;
  std::string wait_event;
  std::optional<int64_t> overflows;

  WaitKind wait_kind = kNoWait;
  Timestamp blocked_since = 0;
  std::string waits_for;
  std::optional<std::vector<int32_t>>
      blockers;  // empty if it is not held up; without it, the next four mean nothing
  std::vector<int32_t> candidates;
  size_t unlisted_blockers = 0;
  size_t unlisted_candidates = 0;
  int64_t prepared_xacts_blocked_count =
      0;  // `blocks` for the server's prepared transactions, which have no row
  std::optional<int64_t> blocked_count;
  int64_t stale_blockers_age = 0;         // the age of all that in microseconds, once it is no longer fresh
  bool finder_lacks_worker_slot = false;  // no worker could be started to look into its wait

  bool uses_interval_cpu_share = false;  // its share of a processor is that of the last interval
  std::optional<double> interval_cpu_share;

  // Before and after the cell that shows a tree.
  std::string tree_prefix;
  std::string tree_suffix;

 private:
  mutable std::shared_ptr<const platform::ProcessStats> kernel_stats_;
  mutable std::shared_ptr<const platform::ProcessMemory> memory_;
  mutable std::shared_ptr<const std::optional<std::string>> query_;
};

struct MappedMemory {
  int64_t mapped_bytes;
  int64_t page_table_bytes;
};

// The sums for the postmasters' children. Empty if any is out of sight, or the system does not tell.
std::optional<MappedMemory> total_mapped_memory(const std::vector<ProcessRow>& rows);

}  // namespace fastpaths
