// How every SQL function is declared, and decides what its caller may see.
#pragma once

#include "extension/core/globals.h"
#include "pg/containers.h"
#include "pg/rows.h"
#include "titles/processes.h"

// Symbols carry the version of their SQL signature, so that an older script keeps working on this library.
#define SQL_FUNCTION(name)                                                                               \
  static Datum name##_body(FunctionCallInfo fcinfo);                                                     \
  extern "C" {                                                                                           \
  PGDLLEXPORT Datum name(FunctionCallInfo fcinfo) { return enter_function(#name, name##_body, fcinfo); } \
  PG_FUNCTION_INFO_V1(name);                                                                             \
  }                                                                                                      \
  static Datum name##_body(FunctionCallInfo fcinfo)

namespace fastpaths {

// Called in an EXEC_BACKEND child that finds a board with another layout, so that the error can name that
// cause.
void note_library_was_replaced();

// Runs a function's body in the preloaded copy of the library, or raises an error if there is none.
Datum enter_function(const char* name, PGFunction body, FunctionCallInfo fcinfo);

// Calls visit(index, owner) for each slot that has an owner.
template <class Visit>
void for_each_backend(Visit visit) {
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    if (const BackendIdentity owner = board.backend_entry(proc_number).owner.get(); owner.pid != 0)
      visit(proc_number, owner);
}

// As for_each_process.
template <class ReadWait, class Visit>
void for_each_child(ReadWait read_wait, Visit visit) {
  auto* children = allocate<int32_t>(max_children(board));
  const size_t count =
      IsUnderPostmaster ? platform::list_children(postmaster_pid(), children, max_children(board)) : 0;
  for_each_process(board, children, count, read_wait, visit);
}

// The rule of pg_stat_activity.
class StatsPrivileges {
 public:
  StatsPrivileges() : sees_all_(has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)) {}
  bool may_see_all() const { return sees_all_; }
  bool may_see(uint64_t role) const {
    return sees_all_ || has_privs_of_role(GetUserId(), static_cast<Oid>(role));
  }

  // The names of a session are public. Those of a login that has not succeeded are only what somebody typed.
  bool may_see_names(uint64_t role, const Name& usename) const {
    return sees_all_ || role != InvalidOid || usename.empty();
  }

 private:
  bool sees_all_;
};

}  // namespace fastpaths
