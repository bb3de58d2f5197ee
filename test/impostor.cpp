// A library for the TAP tests with a background worker that could be mistaken for a client backend. The
// worker sets MyProcPort to a zeroed Port before it connects, as the workers of Spock and pgactive do, and
// then sleeps.
#include "pg/compat.h"

extern "C" {

PG_MODULE_MAGIC;

PGDLLEXPORT void impostor_main(Datum /*unused*/) {
  static Port zeroed_port;
  MyProcPort = &zeroed_port;
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnection("postgres", /*username=*/nullptr, /*flags=*/0);
  while (true) {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, /*timeout=*/-1, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  }
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server looks for this name
PGDLLEXPORT void _PG_init() {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = 1;  // in seconds
  snprintf(worker.bgw_name, sizeof worker.bgw_name, "impostor");
  snprintf(worker.bgw_library_name, sizeof worker.bgw_library_name, "pg_fastpaths_impostor");
  snprintf(worker.bgw_function_name, sizeof worker.bgw_function_name, "impostor_main");
  RegisterBackgroundWorker(&worker);
}
}
