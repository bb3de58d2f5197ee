// One process, as pg_fastps lists it.
#pragma once

#include <memory>
#include <vector>

#include "board/records.h"
#include "cli/source/server.h"

namespace fastpaths {

struct Row;

class QueryTexts {
 public:
  virtual ~QueryTexts() = default;

  // In UTF-8 if its encoding is known.
  virtual std::optional<std::string> query_of(const Row& row) const = 0;
};

// Empty text and zero mean unknown.
struct Row {
  Row(const Server& of, Timestamp when) : server(&of), now(when) {}

  bool is_postmaster() const { return pid == server->postmaster; }
  bool is_blocked() const { return wait_kind != kNoWait; }
  std::optional<int32_t> parent() const;

  // What pg_blocking_pids() gives.
  std::optional<std::vector<int32_t>> blockers() const {
    return is_blocked() && wait_kind != kLockWait ? std::vector<int32_t>{} : holders;
  }

  // The running statement, or the last one. It is read when first asked for.
  const std::optional<std::string>& query() const;
  void set_query(std::string text) { query_ = std::make_shared<std::optional<std::string>>(std::move(text)); }

  // So are the kernel's figures: most listings need none. Only for a server in sight, and
  // zeroed if the process has just exited.
  const platform::ProcessStats& figures() const;
  const platform::ProcessMemory& memory() const;

  const Server* server;
  const QueryTexts* queries = nullptr;
  Timestamp now;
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
  Timestamp since = 0;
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
      holders;  // empty if it is not held up; without it, the next four mean nothing
  std::vector<int32_t> candidates;
  size_t unlisted_holders = 0;
  size_t unlisted_candidates = 0;
  int64_t blocked_by_prepared = 0;  // `blocks` for the server's prepared transactions, which have no row
  std::optional<int64_t> blocks;
  int64_t blockers_lag = 0;               // the age of all that in microseconds, once it is no longer fresh
  bool finder_lacks_worker_slot = false;  // no worker could be started to look into its wait

  bool is_metered = false;  // its share of a processor is that of the last interval
  std::optional<double> metered_cpu;

  // Before and after the cell that shows a tree.
  std::string indent;
  std::string remark;

 private:
  mutable std::shared_ptr<const platform::ProcessStats> figures_;
  mutable std::shared_ptr<const platform::ProcessMemory> memory_;
  mutable std::shared_ptr<const std::optional<std::string>> query_;
};

}  // namespace fastpaths
