// Fills in the BackgroundWorker struct for each of our workers, and registers it with the postmaster. The
// collector, which samples all processes, and the blocker finder, which finds who blocks whom, always run.
// The naming worker, which looks up relation names, is started when it is needed.
#include "extension/core/workers.h"

#include "extension/core/preloaded.h"

namespace fastpaths {
namespace {

constexpr int kRestartSeconds = 1;

BackgroundWorker define_worker(WorkerType type) {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS;
  worker.bgw_start_time = BgWorkerStart_PostmasterStart;
  worker.bgw_restart_time = BGW_NEVER_RESTART;

  const char* name = nullptr;
  switch (type) {
    case WorkerType::kCollector:
      name = "pg_fastpaths collector";
      worker.bgw_restart_time = kRestartSeconds;
      break;
    case WorkerType::kBlockerFinder:
      name = "pg_fastpaths blocker finder";
      worker.bgw_restart_time = kRestartSeconds;
      break;
    case WorkerType::kNamingWorker:
      name = "pg_fastpaths naming worker";
      worker.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
      worker.bgw_start_time = BgWorkerStart_ConsistentState;
      break;
  }
  snprintf(worker.bgw_name, sizeof worker.bgw_name, "%s", name);

  set_worker_library_name(worker);
  snprintf(worker.bgw_function_name, sizeof worker.bgw_function_name, "%s", kWorkerFunctionName);
  worker.bgw_main_arg = Int32GetDatum(static_cast<int32>(type));
  return worker;
}

}  // namespace

// The blocker finder is not started on demand, because parallel queries can take every free worker slot just
// when it is needed.
void register_permanent_workers() {
  for (const WorkerType type : {WorkerType::kCollector, WorkerType::kBlockerFinder}) {
    BackgroundWorker worker = define_worker(type);
    RegisterBackgroundWorker(&worker);
  }
}

bool is_our_worker() {
  return MyBgworkerEntry != nullptr && strcmp(MyBgworkerEntry->bgw_function_name, kWorkerFunctionName) == 0;
}

bool WorkerHandle::start(WorkerType type, Oid database) {
  if (handle_ != nullptr) pfree(handle_);
  handle_ = nullptr;
  BackgroundWorker worker = define_worker(type);
  memcpy(worker.bgw_extra, &database, sizeof database);

  // The server allocates the handle in the current memory context, which the blocker finder resets for each
  // scan.
  MemoryContext old_context = MemoryContextSwitchTo(TopMemoryContext);
  const bool is_registered = RegisterDynamicBackgroundWorker(&worker, &handle_);
  MemoryContextSwitchTo(old_context);
  return is_registered;
}

bool WorkerHandle::is_alive() const {
  pid_t pid = 0;
  return handle_ != nullptr && GetBackgroundWorkerPid(handle_, &pid) != BGWH_STOPPED;
}

bool worker_sleep(std::chrono::microseconds timeout) {
  // An earlier wait of this worker may have reset the latch that the request to stop has set.
  if (ShutdownRequestPending != 0) return false;
  const long timeout_ms = std::max<long>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count(), 0);
  WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout_ms, PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  if (ConfigReloadPending != 0) {
    ConfigReloadPending = 0;
    ProcessConfigFile(PGC_SIGHUP);
  }
  return ShutdownRequestPending == 0;
}

}  // namespace fastpaths
