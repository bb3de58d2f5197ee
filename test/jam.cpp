// A test module: jams the lock table, as a storm of deadlock checks does, but for as long as a test needs.
#include "pg/compat.h"

extern "C" {

PG_MODULE_MAGIC;

PGDLLEXPORT Datum jam_lock_table(FunctionCallInfo fcinfo);
PGDLLEXPORT Datum lock_partition_address(FunctionCallInfo fcinfo);
PGDLLEXPORT Datum wait_under_unregistered_event(FunctionCallInfo fcinfo);
PG_FUNCTION_INFO_V1(wait_under_unregistered_event);
PG_FUNCTION_INFO_V1(jam_lock_table);
PG_FUNCTION_INFO_V1(lock_partition_address);

// Holds every partition until the query is cancelled.
Datum jam_lock_table(FunctionCallInfo /*fcinfo*/) {
  for (int i = 0; i < NUM_LOCK_PARTITIONS; ++i) LWLockAcquire(LockHashPartitionLockByIndex(i), LW_EXCLUSIVE);
  while (QueryCancelPending == 0 && ProcDiePending == 0) {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
  }
  for (int i = NUM_LOCK_PARTITIONS; i-- > 0;) LWLockRelease(LockHashPartitionLockByIndex(i));
  PG_RETURN_VOID();
}

// Sleeps until the query is cancelled, under a custom wait event that no extension has registered.
Datum wait_under_unregistered_event(FunctionCallInfo /*fcinfo*/) {
  while (true) {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, PG_WAIT_EXTENSION | 99);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  }
}

Datum lock_partition_address(FunctionCallInfo fcinfo) {
  PG_RETURN_INT64(reinterpret_cast<intptr_t>(LockHashPartitionLockByIndex(PG_GETARG_INT32(0))));
}
}
