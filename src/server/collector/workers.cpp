// See workers.h.
#include "server/collector/workers.h"

#include "server/preload/preloaded.h"

namespace fastpaths {
namespace {

BackgroundWorker describe(Job job, const char* name, int restart_seconds) {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS;
  worker.bgw_start_time = BgWorkerStart_PostmasterStart;
  worker.bgw_restart_time = restart_seconds;
  worker.bgw_main_arg = Int32GetDatum(static_cast<int32>(job));
  strlcpy(worker.bgw_name, name, sizeof worker.bgw_name);
  strlcpy(worker.bgw_function_name, kWorkerEntry, sizeof worker.bgw_function_name);
  name_library(worker);
  return worker;
}

}  // namespace

void register_collector() {
  BackgroundWorker worker = describe(Job::kCollect, "pg_fastpaths collector", 1);
  RegisterBackgroundWorker(&worker);
}

bool start_blocker_finder(BackgroundWorkerHandle** handle) {
  BackgroundWorker worker = describe(Job::kFindBlockers, "pg_fastpaths blocker finder", BGW_NEVER_RESTART);
  return RegisterDynamicBackgroundWorker(&worker, handle);
}

bool rest(std::chrono::microseconds time) {
  const long milliseconds = std::max<long>(std::chrono::ceil<std::chrono::milliseconds>(time).count(), 0);
  WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  if (std::exchange(ConfigReloadPending, 0) != 0) ProcessConfigFile(PGC_SIGHUP);
  return ShutdownRequestPending == 0;
}

}  // namespace fastpaths
