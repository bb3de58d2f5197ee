// See workers.h.
#include "server/collector/workers.h"

#include "server/backend/attach.h"
#include "server/collector/blocker_finder.h"
#include "server/collector/collector.h"
#include "server/preload/preloaded.h"

namespace fastpaths {
namespace {

constexpr const char* kEntry = "pg_fastpaths_worker";

enum Job : int32 { kCollect, kFindBlockers };

BackgroundWorker describe(Job job, const char* name, int restart_seconds) {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS;
  worker.bgw_start_time = BgWorkerStart_PostmasterStart;
  worker.bgw_restart_time = restart_seconds;
  worker.bgw_main_arg = Int32GetDatum(job);
  strlcpy(worker.bgw_name, name, sizeof worker.bgw_name);
  strlcpy(worker.bgw_function_name, kEntry, sizeof worker.bgw_function_name);
  name_library(worker);
  return worker;
}

void work(Datum job) {
  if (void* other = entry_in_other_copy(kEntry)) return reinterpret_cast<bgworker_main_type>(other)(job);
  if (!board) ereport(FATAL, errmsg("pg_fastpaths was not loaded at server start"));
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  BackgroundWorkerUnblockSignals();
  MemoryContextSwitchTo(
      AllocSetContextCreate(TopMemoryContext, "pg_fastpaths worker", ALLOCSET_DEFAULT_SIZES));
  attach();
  if (DatumGetInt32(job) == kFindBlockers) return find_blockers();
  collect();
  proc_exit(1);  // with 0 the postmaster would never start it again
}

}  // namespace

void register_collector() {
  BackgroundWorker worker = describe(kCollect, "pg_fastpaths collector", 1);
  RegisterBackgroundWorker(&worker);
}

bool start_blocker_finder(BackgroundWorkerHandle** handle) {
  BackgroundWorker worker = describe(kFindBlockers, "pg_fastpaths blocker finder", BGW_NEVER_RESTART);
  return RegisterDynamicBackgroundWorker(&worker, handle);
}

bool rest(long milliseconds) {
  WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  if (std::exchange(ConfigReloadPending, 0) != 0) ProcessConfigFile(PGC_SIGHUP);
  return ShutdownRequestPending == 0;
}

}  // namespace fastpaths

extern "C" PGDLLEXPORT void pg_fastpaths_worker(Datum job) { fastpaths::work(job); }
