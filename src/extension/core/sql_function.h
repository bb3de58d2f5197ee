// This file has what all our SQL functions share: the macro that defines a function, two ways to iterate over
// the server's processes, and the checks of what the calling role may see.
#pragma once

#include "extension/core/globals.h"
#include "pg/containers.h"
#include "pg/rows.h"
#include "titles/processes.h"

// Defines the exported function `name`. The block that follows the macro is the function's body, and can use
// `fcinfo`. By convention, `name` ends in the version of the SQL signature, such as _v1, so that the SQL
// objects of an older release keep working with this library.
#define SQL_FUNCTION(name)                                                                                 \
  static Datum name##_body(FunctionCallInfo fcinfo);                                                       \
  extern "C" {                                                                                             \
  PGDLLEXPORT Datum name(FunctionCallInfo fcinfo) { return run_sql_function(#name, name##_body, fcinfo); } \
  PG_FUNCTION_INFO_V1(name);                                                                               \
  }                                                                                                        \
  static Datum name##_body(FunctionCallInfo fcinfo)

namespace fastpaths {

// Calls `body`. If the server has preloaded our library from another path (see preloaded.h), this calls the
// function `name` of that copy instead. Raises an error if this process has not mapped the board, our shared
// memory segment.
Datum run_sql_function(const char* name, PGFunction body, FunctionCallInfo fcinfo);

// Called in an EXEC_BACKEND child if the board's layout is not that of this library, which means that the
// library file has been replaced. The error of run_sql_function() then says so.
void note_library_was_replaced();

// Calls visit(proc_number, const BackendIdentity&) for each process that is attached to the board, which
// means that it has published its identity there. Auxiliary processes never attach.
template <class Visit>
void for_each_backend(Visit visit) {
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number) {
    const BackendIdentity identity = board.backend_entry(proc_number).identity.get();
    if (identity.pid != 0) visit(proc_number, identity);
  }
}

// Calls visit(Process&) for each child of the postmaster, including the children that are not attached to the
// board. read_wait(proc_number) must return the Wait of that PGPROC.
template <class ReadWait, class Visit>
void for_each_server_process(ReadWait read_wait, Visit visit) {
  auto* child_pids = allocate<int32_t>(max_children(board));
  size_t child_count = 0;
  if (IsUnderPostmaster)
    child_count = platform::list_children(postmaster_pid(), child_pids, max_children(board));
  for_each_process(board, child_pids, child_count, read_wait, visit);
}

// Decides what the current role may see of other sessions, by the rules of pg_stat_activity.
class StatsPrivileges {
 public:
  StatsPrivileges() : reads_all_stats_(has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)) {}

  bool may_see_all() const { return reads_all_stats_; }

  // Whether the current role may see what the sessions of `role` are doing.
  bool may_see_activity_of(uint64_t role) const {
    return reads_all_stats_ || has_privs_of_role(GetUserId(), static_cast<Oid>(role));
  }

  // Whether the current role may see a process's user name and database name. Those are public once the login
  // has succeeded. Until then the process has no role, and the names are only what the client has typed.
  bool may_see_names(uint64_t role, const Name& usename) const {
    const bool is_incomplete_login = role == InvalidOid && !usename.empty();
    return reads_all_stats_ || !is_incomplete_login;
  }

 private:
  bool reads_all_stats_;
};

}  // namespace fastpaths
