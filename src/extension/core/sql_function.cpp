// These checks run before the body of each of our SQL functions. The call must be in the preloaded copy of
// the library, and the process must have mapped the board (our shared memory segment).
#include "extension/core/sql_function.h"

#include "extension/core/preloaded.h"

namespace fastpaths {
namespace {

bool was_library_replaced;

void raise_error_for_missing_board() {
  if (!is_preloaded_copy()) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("pg_fastpaths was not loaded at server start"),
            errhint("Add pg_fastpaths to shared_preload_libraries, and restart the server."));
  }

  // A preloaded library lacks the board only in an EXEC_BACKEND child.
  const char* cause = was_library_replaced
                          ? "The library has been replaced since the server started."
                          : "It has no name in shared memory, so this process cannot open it.";
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("pg_fastpaths could not find its board"), errdetail("%s", cause),
          errhint("Restart the server."));
}

}  // namespace

Datum run_sql_function(const char* name, PGFunction body, FunctionCallInfo fcinfo) {
  if (void* preloaded_function = find_forwarding_target(name))
    return reinterpret_cast<PGFunction>(preloaded_function)(fcinfo);
  if (!board) raise_error_for_missing_board();

  // A lock request is normally counted only at the next event. The counters that the function reads should
  // include this statement's latest request.
  backend.locks().count_pending_request();
  return body(fcinfo);
}

void note_library_was_replaced() { was_library_replaced = true; }

}  // namespace fastpaths
