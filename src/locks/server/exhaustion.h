// Records each lock request that fails with "out of shared memory" because the shared lock table is full.
// The view pg_fast_lock_table calls such a failure an exhaustion.
#pragma once

namespace fastpaths {

// Records that a request of this backend has just failed. The lock tap (our callbacks in the LOCALLOCK hash
// table) calls this before the server raises the error, so an error that PL/pgSQL catches is recorded too.
void record_lock_table_exhaustion();

// Installs an emit_log_hook, which records the failures that the lock tap does not see.
void install_exhaustion_hook();

}  // namespace fastpaths
