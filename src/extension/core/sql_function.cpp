// See function.h.
#include "extension/core/sql_function.h"

#include "extension/core/globals.h"
#include "extension/core/preloaded.h"

namespace fastpaths {
namespace {

bool was_library_replaced;

const char* why_no_board() {
  if (was_library_replaced) return "The library has been replaced since the server started.";
  return "It has no name, by which this process could find it.";
}

}  // namespace

void note_library_was_replaced() { was_library_replaced = true; }

Datum enter_function(const char* name, PGFunction body, FunctionCallInfo fcinfo) {
  if (void* other = entry_in_other_copy(name)) return reinterpret_cast<PGFunction>(other)(fcinfo);
  if (!board && is_preloaded())
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("pg_fastpaths could not find its board"), errdetail("%s", why_no_board()),
            errhint("Restart the server."));
  if (!board)
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("pg_fastpaths was not loaded at server start"),
            errhint("Add pg_fastpaths to shared_preload_libraries, and restart the server."));
  backend.locks().count_pending_request();  // so that a statement sees its own last request
  return body(fcinfo);
}

}  // namespace fastpaths
