// Starts our three background workers, and provides the sleep that the collector and the blocker finder use.
//
// Only the naming worker connects to a database. The other two therefore take no part in ProcSignalBarriers,
// and cannot delay a command such as DROP DATABASE that waits for one.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

enum class WorkerType : int32 { kCollector, kBlockerFinder, kNamingWorker };

// The main function of all our workers, in module.cpp. Its argument is a WorkerType.
constexpr const char* kWorkerFunctionName = "pg_fastpaths_worker";

// Called from _PG_init.
void register_collector();

// Starts a dynamic background worker, and keeps track of the one that was started last. Both methods take
// BackgroundWorkerLock.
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
