// See workers.h.
#include "extension/core/workers.h"

#include "extension/core/preloaded.h"

namespace fastpaths {
namespace {

BackgroundWorker describe(WorkerType job) {
  constexpr std::array kNames{"pg_fastpaths collector", "pg_fastpaths blocker finder",
                              "pg_fastpaths naming worker"};
  BackgroundWorker worker{};
  worker.bgw_flags =
      BGWORKER_SHMEM_ACCESS | (job == WorkerType::kNamingWorker ? BGWORKER_BACKEND_DATABASE_CONNECTION : 0);
  worker.bgw_start_time =
      job == WorkerType::kNamingWorker ? BgWorkerStart_ConsistentState : BgWorkerStart_PostmasterStart;
  worker.bgw_restart_time = job == WorkerType::kCollector ? 1 : BGW_NEVER_RESTART;
  worker.bgw_main_arg = Int32GetDatum(static_cast<int32>(job));
  snprintf(worker.bgw_name, sizeof worker.bgw_name, "%s", kNames[static_cast<size_t>(job)]);
  snprintf(worker.bgw_function_name, sizeof worker.bgw_function_name, "%s", kWorkerEntry);
  name_library(worker);
  return worker;
}

}  // namespace

void register_collector() {
  BackgroundWorker worker = describe(WorkerType::kCollector);
  RegisterBackgroundWorker(&worker);
}

bool WorkerHandle::start(WorkerType job, Oid database) {
  if (handle_ != nullptr) pfree(std::exchange(handle_, nullptr));
  BackgroundWorker worker = describe(job);
  memcpy(worker.bgw_extra, &database, sizeof database);
  MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
  const bool started = RegisterDynamicBackgroundWorker(&worker, &handle_);
  MemoryContextSwitchTo(caller);
  return started;
}

bool WorkerHandle::is_alive() const {
  pid_t pid = 0;
  return handle_ != nullptr && GetBackgroundWorkerPid(handle_, &pid) != BGWH_STOPPED;
}

bool worker_sleep(std::chrono::microseconds time) {
  const long milliseconds = std::max<long>(std::chrono::ceil<std::chrono::milliseconds>(time).count(), 0);
  WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  if (std::exchange(ConfigReloadPending, 0) != 0) ProcessConfigFile(PGC_SIGHUP);
  return ShutdownRequestPending == 0;
}

}  // namespace fastpaths
