// One process, as pg_fastps lists it.
#pragma once

#include <optional>

#include "board/processes.h"
#include "cli/source/board_file.h"
#include "platform/platform.h"

namespace fastpaths {

// Empty text and zero mean unknown, as in Process.
struct Row {
  Row(const Server& of, const Process& process, Timestamp when, bool mirror_is_fresh);

  bool is_postmaster() const { return pid == server->postmaster(); }
  std::optional<int32_t> parent() const;

  // The kernel's figures, read when first asked for: most listings need none. Only for a server in sight.
  struct Memory {
    int64_t resident_kb;
    bool is_locked;
  };
  const ProcessStat& stat() const;
  const Memory& memory() const;

  const Server* server;
  Timestamp now;
  int32_t pid;
  uint32_t slot;
  std::string backend_type;
  std::string datname;
  std::string usename;
  std::optional<std::string> application_name;
  std::string client;
  std::string command;  // the title or, where that is unknown, its fixed part
  std::string activity;
  bool has_title;
  Timestamp since;
  Timestamp transaction_start;
  uint64_t query_id;
  std::string wait_event_type;
  std::string wait_event;
  bool waits_for_lock;
  std::optional<std::vector<int32_t>> blockers;
  size_t unlisted_blockers = 0;
  int64_t blockers_lag = 0;  // their age in microseconds, once they are no longer fresh
  std::optional<int64_t> overflows;

  std::string indent;  // before the command, in a tree

 private:
  mutable std::unique_ptr<ProcessStat> stat_;
  mutable std::optional<Memory> memory_;
};

// The children of the postmaster by pid, from the board alone.
std::vector<Row> rows_on_board(const Server& server, Timestamp when, bool mirror_is_fresh);

// The processes of running servers, by pid.
std::vector<Row> list_rows(const std::vector<Server>& servers, bool with_postmasters);

}  // namespace fastpaths
