// A test module: a worker that makes itself a blank Port before it connects, as Spock's and pgactive's do.
#include "pg/compat.h"

extern "C" {

PG_MODULE_MAGIC;

PGDLLEXPORT void impostor_main(Datum /*unused*/) {
  static Port blank;
  MyProcPort = &blank;
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnection("postgres", nullptr, 0);
  for (;;) {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  }
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server's name for it
PGDLLEXPORT void _PG_init() {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = 1;
  snprintf(worker.bgw_name, sizeof worker.bgw_name, "impostor");
  snprintf(worker.bgw_library_name, sizeof worker.bgw_library_name, "pg_fastpaths_impostor");
  snprintf(worker.bgw_function_name, sizeof worker.bgw_function_name, "impostor_main");
  RegisterBackgroundWorker(&worker);
}
}
