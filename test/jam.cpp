// A library of SQL functions for the TAP tests. They keep the server in states that plain SQL can cause only
// briefly, or not at all.
#include "pg/compat.h"

extern "C" {

PG_MODULE_MAGIC;

PGDLLEXPORT Datum jam_lock_table(FunctionCallInfo fcinfo);
PGDLLEXPORT Datum lock_partition_address(FunctionCallInfo fcinfo);
PGDLLEXPORT Datum wait_under_unregistered_event(FunctionCallInfo fcinfo);
PG_FUNCTION_INFO_V1(jam_lock_table);
PG_FUNCTION_INFO_V1(lock_partition_address);
PG_FUNCTION_INFO_V1(wait_under_unregistered_event);

// Holds the LWLocks of all partitions of the shared lock table, as a deadlock check does, until the query is
// cancelled.
Datum jam_lock_table(FunctionCallInfo /*fcinfo*/) {
  for (int i = 0; i < NUM_LOCK_PARTITIONS; ++i) LWLockAcquire(LockHashPartitionLockByIndex(i), LW_EXCLUSIVE);
  // The flags are tested directly, because CHECK_FOR_INTERRUPTS() does nothing while an LWLock is held.
  while (QueryCancelPending == 0 && ProcDiePending == 0) {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, /*timeout=*/-1, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
  }
  for (int i = NUM_LOCK_PARTITIONS - 1; i >= 0; --i) LWLockRelease(LockHashPartitionLockByIndex(i));
  PG_RETURN_VOID();
}

// Returns the address of a partition's LWLock, for the condition of a gdb breakpoint.
Datum lock_partition_address(FunctionCallInfo fcinfo) {
  const int partition = PG_GETARG_INT32(0);
  PG_RETURN_INT64(reinterpret_cast<intptr_t>(LockHashPartitionLockByIndex(partition)));
}

// Sleeps until the query is cancelled, under a custom wait event that no extension has registered.
Datum wait_under_unregistered_event(FunctionCallInfo /*fcinfo*/) {
  constexpr uint32 kUnregisteredEvent = PG_WAIT_EXTENSION | 99;
  while (true) {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, /*timeout=*/-1, kUnregisteredEvent);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  }
}
}
