// One process, as pg_fastps lists it.
#pragma once

#include <memory>
#include <vector>

#include "board/records.h"
#include "cli/source/server.h"

namespace fastpaths {

// Empty text and zero mean unknown.
struct Row {
  Row(const Server& of, Timestamp when) : server(&of), now(when) {}

  bool is_postmaster() const { return pid == server->postmaster; }
  std::optional<int32_t> parent() const;

  // The kernel's figures, read when first asked for: most listings need none. Only for a server in sight, and
  // zeroed if the process has just exited.
  const platform::ProcessFigures& figures() const;
  const platform::ProcessMemory& memory() const;

  const Server* server;
  Timestamp now;
  int32_t pid = 0;
  std::optional<uint32_t> slot;  // by which its source finds it again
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
  std::string wait_event_type;
  std::string wait_event;
  bool waits_for_lock = false;
  std::optional<std::vector<int32_t>> blockers;
  size_t unlisted_blockers = 0;
  int64_t blockers_lag = 0;     // their age in microseconds, once they are no longer fresh
  bool lacks_a_finder = false;  // of its blockers, since no worker could be started
  std::optional<int64_t> overflows;

  std::string indent;  // before the command, in a tree

 private:
  mutable std::unique_ptr<platform::ProcessFigures> figures_;
  mutable std::unique_ptr<platform::ProcessMemory> memory_;
};

}  // namespace fastpaths
