// Describes a server and its processes as pg_fastps lists them. Most values come from the board, which is the
// extension's shared memory segment.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "board/records.h"
#include "platform/platform.h"

namespace fastpaths {

// Whether this program can ask the operating system about a server's processes. It asks only with kFull,
// because otherwise the server's pids could belong to unrelated processes.
enum class ProcessVisibility {
  kFull,
  kHidden,  // the system hides the processes from this user, for example with the mount option hidepid
  kOtherNamespace,  // the server is in a different pid namespace, such as a container's
  kGone,            // the information is from before a crash, or from a file
};

// A history file, as read by --from, does not store all of these members. The missing ones are zero.
struct ServerInfo {
  std::string data_directory;
  std::string cluster_name;
  int32_t postmaster_pid;
  platform::UserId os_user;
  uint32_t port;
  uint32_t max_connections;
  uint32_t reserved_connections;  // how many of max_connections are not available to ordinary roles
  uint32_t size_index;            // each backend has 16 << size_index fast-path slots
  ProcessVisibility visibility;
  uint64_t system_identifier;

  bool are_processes_visible() const { return visibility == ProcessVisibility::kFull; }
};

// Whether two paths name the same directory. Equal paths match even if they do not exist here, because they
// may be paths inside the server's container.
bool is_same_directory(const std::string& a, const std::string& b);

struct ProcessRow;

// Lets a ProcessRow read its statement only when it is needed.
class QueryTextReader {
 public:
  virtual ~QueryTextReader() = default;

  // Returns the statement, converted to UTF-8 if its encoding is known, or nullopt if it is unavailable.
  virtual std::optional<std::string> read_query(const ProcessRow& row) const = 0;

  // Returns the earlier statements of the process's open transaction that wrote or took a lock. A read can
  // block only a request for an AccessExclusiveLock.
  virtual std::vector<std::string> read_earlier_statements(const ProcessRow& row,
                                                           bool includes_reads) const = 0;
};

// One process of a server. An empty string, a zero time or id, and nullopt mean that a value is unknown.
struct ProcessRow {
  ProcessRow(const ServerInfo& server_info, Timestamp time) : server(&server_info), as_of(time) {}

  bool is_postmaster() const { return pid == server->postmaster_pid; }
  bool is_blocked() const { return wait_kind != kNoWait; }

  // Nullopt for a postmaster whose processes are not visible.
  std::optional<int32_t> parent_pid() const;

  // What pg_blocking_pids() would return. Unlike `blockers`, this is empty for a process that waits for a
  // buffer pin or for a recovery conflict.
  std::optional<std::vector<int32_t>> lock_blockers() const;

  // The running statement, or else the last one. The text is read at the first call, unless set_query() has
  // supplied it.
  const std::optional<std::string>& query() const;
  void set_query(std::string text) { query_ = std::make_shared<std::optional<std::string>>(std::move(text)); }

  // The operating system's statistics. They are read at the first call, because most listings do not need
  // them. Call these only if the server's processes are visible. The results are zeroed if the process has
  // just exited.
  const platform::ProcessStats& kernel_stats() const;
  const platform::ProcessMemory& memory() const;

  const ServerInfo* server;
  const QueryTextReader* query_reader = nullptr;
  Timestamp as_of;               // the time that this row describes; ages are measured up to it
  bool is_from_history = false;  // the process that has this pid now may be another

  // ---- Who the process is ----

  int32_t pid = 0;
  std::optional<uint32_t> proc_number;  // the index of its PGPROC
  std::string backend_type;
  std::string datname;
  std::string usename;
  std::optional<std::string> application_name;
  std::string client;

  // ---- What the process is doing ----

  std::string command;     // the whole process title, as ps shows it
  std::string activity;    // the last part of the title, such as "idle" or "SELECT"
  bool has_title = false;  // if false, `command` has at most the part of the title before the activity
  Timestamp activity_since = 0;
  Timestamp transaction_start = 0;
  Timestamp query_start = 0;  // as in pg_stat_activity, so all statements of one query string have the same
  uint64_t query_id = 0;
  bool is_query_hidden = false;  // query() returns a label instead of the text, because of --no-query-text
  std::string wait_event_type;
  std::string wait_event;
  std::optional<int64_t> overflows;  // how many of its lock requests found no free fast-path slot

  // ---- Limits ----

  std::optional<int64_t> xmin_age;         // of the older of its xmin and its xid
  std::optional<int64_t> subtransactions;  // in its cache, which has room for 64
  bool has_overflowed_subtransactions = false;
  std::optional<int64_t> sampled_private_bytes;  // as the server last measured it

  // ---- Blocking ----

  WaitKind wait_kind = kNoWait;
  Timestamp blocked_since = 0;
  std::string waits_for;  // a description of the lock or buffer that the process is waiting for

  // The pids of the processes that block this one. The list is empty if the process is not blocked.
  std::optional<std::vector<int32_t>> blockers;

  // These five members are meaningful only if `blockers` is known.
  std::vector<int32_t> candidates;  // processes that may be blocking this one, but could not be confirmed
  size_t unlisted_blockers = 0;     // how many did not fit in `blockers`
  size_t unlisted_candidates = 0;   // how many did not fit in `candidates`
  // The age of `blockers` and `candidates` if that exceeds kStaleAfter, and otherwise zero.
  int64_t stale_blockers_age_micros = 0;
  // How many processes are blocked by the server's prepared transactions. Those have no row of their own, so
  // the row of each blocked process carries this server-wide count.
  int64_t count_blocked_by_prepared_xacts = 0;

  // `blockers` is unknown because the background worker that finds blockers is not running.
  bool is_finder_missing = false;

  // The earlier statements of its transaction that wrote or took a lock. A row from a sample of the lock
  // queues has them here, and any other row gets them from its query_reader.
  std::vector<std::string> earlier_statements;

  // How many processes this one blocks, directly or indirectly.
  std::optional<int64_t> blocked_count;

  // ---- Set by the code that formats a listing ----

  // --watch shows what the process has used since the previous refresh, instead of the
  // average over its lifetime.
  bool uses_interval_usage = false;
  std::optional<double> interval_cpu_share;
  std::optional<double> interval_read_rate;  // in bytes per second
  std::optional<double> interval_write_rate;

  // In a tree, these surround the text of the indented column, for example " \_ " and " and 79 more".
  std::string tree_prefix;
  std::string tree_suffix;
  size_t tree_depth = 0;

 private:
  // These are null until they are first needed.
  mutable std::shared_ptr<const platform::ProcessStats> kernel_stats_;
  mutable std::shared_ptr<const platform::ProcessMemory> memory_;
  mutable std::shared_ptr<const std::optional<std::string>> query_;
};

struct MappedMemory {
  int64_t mapped_bytes;  // the shared memory that the processes have touched
  int64_t page_table_bytes;
};

// Sums the memory of all these processes except postmasters. Returns nullopt if any of them is not visible,
// or if the operating system does not report these numbers.
std::optional<MappedMemory> total_mapped_memory(const std::vector<ProcessRow>& rows);

}  // namespace fastpaths
