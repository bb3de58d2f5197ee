// Defines the entry points of the library, other than its SQL functions: _PG_init and the main function of
// our background workers.
//
// The collector samples all processes, the blocker finder finds which process blocks which, and the naming
// worker looks up relation names. All three write to the board, our shared memory segment.
#include "blame/server/blocker_finder.h"
#include "blocking/server/relation_naming.h"
#include "errors/server/error_hook.h"
#include "extension/attach.h"
#include "extension/board_lifecycle.h"
#include "extension/collector.h"
#include "extension/core/preloaded.h"
#include "extension/core/workers.h"
#include "extension/hooks.h"
#include "extension/postmaster_log.h"
#include "limits/server/multixacts.h"
#include "locks/server/exhaustion.h"
#include "pg/private_table.h"
#include "sessions/server/exit_timer.h"

namespace fastpaths {
namespace {

// Sets up a worker that has no database connection. The signal handlers set flags, which worker_sleep() acts
// on.
void initialize_worker_without_database() {
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  BackgroundWorkerUnblockSignals();
  MemoryContextSwitchTo(
      AllocSetContextCreate(TopMemoryContext, "pg_fastpaths worker", ALLOCSET_DEFAULT_SIZES));
  attach_to_board();
}

void run_worker(WorkerType type) {
  switch (type) {
    case WorkerType::kCollector:
      initialize_worker_without_database();
      collector_main();
      // After exit code 0, the postmaster would never start the worker again.
      proc_exit(1);
    case WorkerType::kBlockerFinder:
      initialize_worker_without_database();
      blocker_finder_main(/*once_a_second=*/measure_multixacts);
      proc_exit(1);
    case WorkerType::kNamingWorker: {
      Oid database = InvalidOid;
      memcpy(&database, MyBgworkerEntry->bgw_extra, sizeof database);
      naming_worker_main(database);
      break;
    }
  }
}

}  // namespace
}  // namespace fastpaths

extern "C" {

PG_MODULE_MAGIC;

// This runs in the postmaster and, with EXEC_BACKEND, again in each child.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the server looks for this name
PGDLLEXPORT void _PG_init() {
  using namespace fastpaths;
  // Only the first copy of the library in shared_preload_libraries installs anything. The SQL functions of
  // any other copy forward their calls to that copy, or raise an error if there is none.
  if (!process_shared_preload_libraries_in_progress || !register_as_preloaded_copy()) return;
  define_settings(apply_track_settings);
  EnableQueryId();
  learn_table_layout();
  prepare_exit_timer();
  install_board_hooks();
  install_postmaster_log_hook();
  install_exhaustion_hook();
  install_error_hook();
  install_session_hooks();
  install_statement_hooks();
  register_permanent_workers();
}

PGDLLEXPORT void pg_fastpaths_worker(Datum worker_type) {
  using namespace fastpaths;
  // If this is a second copy of the library, the worker must run in the preloaded copy.
  if (void* preloaded_entry = find_forwarding_target(kWorkerFunctionName)) {
    reinterpret_cast<bgworker_main_type>(preloaded_entry)(worker_type);
    return;
  }
  if (!is_preloaded_copy()) ereport(FATAL, errmsg("pg_fastpaths was not loaded at server start"));
  // With EXEC_BACKEND, this process may have failed to open the board.
  if (board) run_worker(static_cast<WorkerType>(DatumGetInt32(worker_type)));
}
}
