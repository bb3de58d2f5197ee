// Where the postmaster starts our background workers.
#include "blocking/server/blocker_finder.h"
#include "blocking/server/naming_worker.h"
#include "extension/attach.h"
#include "extension/board_lifecycle.h"
#include "extension/collector.h"
#include "extension/core/preloaded.h"
#include "extension/core/workers.h"

extern "C" PGDLLEXPORT void pg_fastpaths_worker(Datum job) {
  using namespace fastpaths;
  if (void* other = entry_in_other_copy(kWorkerEntry))
    return reinterpret_cast<bgworker_main_type>(other)(job);
  if (!is_preloaded()) ereport(FATAL, errmsg("pg_fastpaths was not loaded at server start"));
  if (!board) return;
  if (static_cast<Job>(DatumGetInt32(job)) == Job::kName) {
    Oid database = InvalidOid;
    memcpy(&database, MyBgworkerEntry->bgw_extra, sizeof database);
    return look_up_relations(database);
  }
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  BackgroundWorkerUnblockSignals();
  MemoryContextSwitchTo(
      AllocSetContextCreate(TopMemoryContext, "pg_fastpaths worker", ALLOCSET_DEFAULT_SIZES));
  attach();
  if (static_cast<Job>(DatumGetInt32(job)) == Job::kFindBlockers) return find_blockers();
  collect();
  proc_exit(1);  // with 0 the postmaster would never start it again
}
