// The server's headers, and every difference between the supported versions. Include it after all other
// headers: PostgreSQL redefines names of the C library.
#pragma once

extern "C" {
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "commands/prepare.h"
#include "common/file_perm.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "libpq/auth.h"
#include "libpq/libpq.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "postmaster/postmaster.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "storage/bufmgr.h"
#include "storage/ipc.h"
#include "storage/pg_shmem.h"
#include "storage/proc.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/ps_status.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
}

#if PG_VERSION_NUM < 150001 || PG_VERSION_NUM >= 190000
#error "pg_fastpaths supports PostgreSQL 15.1 to 18"
#endif

// 15 leaves this empty and exports everything. We hide all but our entry points on every version.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))

namespace fastpaths {

// ---- The fast-path array ----

#if PG_VERSION_NUM >= 180000
constexpr bool kSlotsFollowSetting = true;
inline uint32 fast_path_groups() { return FastPathLockGroupsPerBackend; }
inline const uint64* fast_path_bits() { return MyProc->fpLockBits; }
#else
constexpr bool kSlotsFollowSetting = false;
constexpr uint32 fast_path_groups() { return 1; }
inline const uint64* fast_path_bits() { return &MyProc->fpLockBits; }
#endif

// Takes a lock if that needs no wait, raises no error, and tells which entry of the private table holds it.
inline bool try_lock(const LOCKTAG& tag, LOCKMODE mode, LOCALLOCK** entry) {
#if PG_VERSION_NUM >= 180000
  return LockAcquireExtended(&tag, mode, false, true, false, entry, false) != LOCKACQUIRE_NOT_AVAIL;
#else
  return LockAcquireExtended(&tag, mode, false, true, false, entry) != LOCKACQUIRE_NOT_AVAIL;
#endif
}

// ---- The executor ----

// What ExecutorRun takes after the QueryDesc, as parameters and as arguments.
#if PG_VERSION_NUM >= 180000
#define EXECUTOR_RUN_PARAMETERS ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS direction, count
#else
#define EXECUTOR_RUN_PARAMETERS ScanDirection direction, uint64 count, bool execute_once
#define EXECUTOR_RUN_ARGUMENTS direction, count, execute_once
#endif

}  // namespace fastpaths
