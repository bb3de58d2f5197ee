// Starts our three background workers, and provides the sleep function for the two that run in a loop. The
// collector samples all processes, the blocker finder finds which process blocks which, and the naming worker
// looks up relation names.
//
// Only the naming worker connects to a database. The other two therefore take no part in ProcSignalBarriers,
// and cannot delay a command such as DROP DATABASE that waits for a barrier.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

enum class WorkerType : int32 { kCollector, kBlockerFinder, kNamingWorker };

// The main function of all our workers, in module.cpp. Its argument is a WorkerType.
constexpr const char* kWorkerFunctionName = "pg_fastpaths_worker";

// Called from _PG_init.
void register_permanent_workers();

// Whether this process is one of our three workers.
bool is_our_worker();

// Starts a dynamic background worker, and keeps the handle of the worker that it started last. Both methods
// take BackgroundWorkerLock.
class WorkerHandle {
 public:
  // Returns false if no worker slot is free. `database` is passed to the worker in bgw_extra.
  bool start(WorkerType type, Oid database = InvalidOid);

  // This is also true while the postmaster has yet to start the worker.
  bool is_alive() const;

 private:
  BackgroundWorkerHandle* handle_ = nullptr;
};

// Sleeps until the timeout or until the latch is set, and reloads the configuration if that has been
// requested. Returns false if the worker has been asked to exit.
bool worker_sleep(std::chrono::microseconds timeout);

}  // namespace fastpaths
