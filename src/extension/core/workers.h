// What our background workers have in common. Only the naming worker has a database connection, so the others
// have no part in barriers that they could hold up.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

constexpr const char* kWorkerEntry = "pg_fastpaths_worker";
enum class WorkerType : int32 { kCollector, kBlockerFinder, kNamingWorker };

// For _PG_init.
void register_collector();

// One worker after another, of those that are started when they are needed.
class WorkerHandle {
 public:
  // False if max_worker_processes leaves no room. The worker finds `database` in its bgw_extra.
  bool start(WorkerType job, Oid database = InvalidOid);

  // Or is on its way.
  bool is_alive() const;

 private:
  BackgroundWorkerHandle* handle_ = nullptr;
};

// Sleeps, and takes in any change of the settings. False if the worker has been asked to end.
bool worker_sleep(std::chrono::microseconds time);

}  // namespace fastpaths
