// The server's headers, and every difference between the supported versions.
#pragma once

// PostgreSQL redefines names of the C library, so what C++ builds on them has to come first.
#include <algorithm>
#include <chrono>
#include <optional>
#include <tuple>
#include <utility>

#include "board/board.h"

extern "C" {
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/twophase.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_database.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "commands/prepare.h"
#include "commands/trigger.h"
#include "common/file_perm.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "libpq/auth.h"
#include "libpq/libpq.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"
#include "parser/parse_param.h"
#include "parser/parsetree.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "postmaster/postmaster.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/pg_shmem.h"
#include "storage/pmsignal.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/pgstat_internal.h"
#include "utils/ps_status.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"
#include "utils/wait_event.h"
#if PG_VERSION_NUM >= 160000
#include "utils/relfilenumbermap.h"
#else
#include "utils/relfilenodemap.h"
#endif
}

#if PG_VERSION_NUM < 150001 || PG_VERSION_NUM >= 200000
#error "pg_fastpaths supports PostgreSQL 15.1 to 19"
#endif

// 15 leaves this empty and exports everything. We hide all but our entry points on every version.
#undef PGDLLEXPORT
#ifdef WIN32
#define PGDLLEXPORT __declspec(dllexport)
#undef open  // we have methods of that name
#else
#define PGDLLEXPORT __attribute__((visibility("default")))
#endif

namespace fastpaths {

// Otherwise each child starts afresh: it runs _PG_init and the hook for shared memory again.
#ifdef EXEC_BACKEND
constexpr bool kChildrenAreForked = false;
#else
constexpr bool kChildrenAreForked = true;
#endif

// ---- Processes ----

// MinGW takes pid_t for 64 bits, and MSVC for 32.
inline int32_t postmaster_pid() { return static_cast<int32_t>(PostmasterPid); }

// The board has a slot for each PGPROC, in the same order.
inline uint32_t proc_count() { return ProcGlobal->allProcCount; }
inline uint32_t proc_number_of(const PGPROC* proc) {
  return static_cast<uint32_t>(proc - ProcGlobal->allProcs);
}

// For reading without a lock.
inline const volatile PGPROC& proc_at(uint32_t proc_number) { return ProcGlobal->allProcs[proc_number]; }

inline void read_barrier() { pg_read_barrier(); }

// The activity records, and that of the backend in a slot.
#if PG_VERSION_NUM >= 170000
inline size_t activity_record_count() { return MaxBackends + NUM_AUXILIARY_PROCS; }
inline int activity_record_index(uint32_t proc_number) { return static_cast<int>(proc_number); }
#else
inline size_t activity_record_count() { return MaxBackends + NUM_AUXPROCTYPES; }
inline int activity_record_index(uint32_t proc_number) { return proc_at(proc_number).backendId - 1; }
#endif

// ---- Wait events ----

#if PG_VERSION_NUM >= 190000
constexpr uint32 kWaitForPins = WAIT_EVENT_BUFFER_CLEANUP;
#elif PG_VERSION_NUM >= 170000
constexpr uint32 kWaitForPins = WAIT_EVENT_BUFFER_PIN;
#else
constexpr uint32 kWaitForPins = PG_WAIT_BUFFER_PIN;
#endif

#if PG_VERSION_NUM >= 170000
constexpr uint32 kWaitToPutMessage = WAIT_EVENT_MESSAGE_QUEUE_PUT_MESSAGE;
constexpr uint32 kWaitToReceiveMessage = WAIT_EVENT_MESSAGE_QUEUE_RECEIVE;
constexpr uint32 kWaitToSendMessage = WAIT_EVENT_MESSAGE_QUEUE_SEND;
#else
constexpr uint32 kWaitToPutMessage = WAIT_EVENT_MQ_PUT_MESSAGE;
constexpr uint32 kWaitToReceiveMessage = WAIT_EVENT_MQ_RECEIVE;
constexpr uint32 kWaitToSendMessage = WAIT_EVENT_MQ_SEND;
#endif

// From 17 on, extensions register their own wait events, which get the ids 1, 2, 3 and so on within the
// Extension class. This returns how many have been registered. It takes WaitEventCustomLock in shared mode.
#if PG_VERSION_NUM >= 170000
inline uint32 count_custom_wait_events() {
  int count = 0;
  char** names = GetWaitEventCustomNames(PG_WAIT_EXTENSION, &count);
  for (int i = 0; i < count; ++i) pfree(names[i]);
  pfree(static_cast<void*>(names));
  return count;
}
#else
inline uint32 count_custom_wait_events() { return 0; }
#endif

// As in the title of a process that waits for a standby.
#if PG_VERSION_NUM >= 190000
constexpr const char* kWaitingForStandby = "waiting for %X/%08X";
#else
constexpr const char* kWaitingForStandby = "waiting for %X/%X";
#endif

// ---- Transactions ----

#if PG_VERSION_NUM >= 190000
inline TransactionId oldest_active_transaction() { return GetOldestActiveTransactionId(false, true); }
#else
inline TransactionId oldest_active_transaction() { return GetOldestActiveTransactionId(); }
#endif

// ---- Buffers ----

constexpr bool kQueryIdOfCallIgnoresConstants = PG_VERSION_NUM >= 170000;

// From 19 on, the table for pins that spill is compiled into the server, and calls nothing through a pointer.
#if PG_VERSION_NUM >= 190000
constexpr bool kPinsCanBeTapped = false;
inline uint64 state_of(BufferDesc* buffer) { return pg_atomic_read_u64(&buffer->state); }
#else
constexpr bool kPinsCanBeTapped = true;
inline uint32 state_of(BufferDesc* buffer) { return pg_atomic_read_u32(&buffer->state); }
#endif

struct BufferPlace {
  Oid tablespace;
  Oid database;
  Oid file;
  BlockNumber block;
};

#if PG_VERSION_NUM >= 160000
inline BufferPlace place_of(const BufferTag& tag) {
  return {tag.spcOid, tag.dbOid, BufTagGetRelNumber(&tag), tag.blockNum};
}
inline Oid relid_of_file(Oid tablespace, Oid file) { return RelidByRelfilenumber(tablespace, file); }
#else
inline BufferPlace place_of(const BufferTag& tag) {
  return {tag.rnode.spcNode, tag.rnode.dbNode, tag.rnode.relNode, tag.blockNum};
}
inline Oid relid_of_file(Oid tablespace, Oid file) { return RelidByRelfilenode(tablespace, file); }
#endif

// ---- The fast-path array ----

#if PG_VERSION_NUM >= 180000
constexpr bool kSlotsFollowSetting = true;
inline uint32 fast_path_groups() { return FastPathLockGroupsPerBackend; }
inline const uint64_t* fast_path_bits() { return MyProc->fpLockBits; }
#else
constexpr bool kSlotsFollowSetting = false;
constexpr uint32 fast_path_groups() { return 1; }
// On macOS the server's uint64 is another type of that size.
inline const uint64_t* fast_path_bits() { return reinterpret_cast<const uint64_t*>(&MyProc->fpLockBits); }
#endif

// Takes a lock if that needs no wait, raises no error, and tells which entry of the private table holds it.
inline bool try_lock(const LOCKTAG& tag, LOCKMODE mode, LOCALLOCK** entry) {
#if PG_VERSION_NUM >= 180000
  return LockAcquireExtended(&tag, mode, false, true, false, entry, false) != LOCKACQUIRE_NOT_AVAIL;
#else
  return LockAcquireExtended(&tag, mode, false, true, false, entry) != LOCKACQUIRE_NOT_AVAIL;
#endif
}

// ---- The shared lock table ----

// It has room for max_locks_per_transaction locks, so many times.
inline uint32_t lock_table_shares() { return MaxBackends + max_prepared_xacts; }

// Before 19 the server adds a tenth to what its two tables need.
#if PG_VERSION_NUM >= 190000
constexpr uint64_t kLockMemoryPercent = 100;
inline HTAB* attach_shared_table(const char* name, int64 size, HASHCTL* shape, int flags) {
  return ShmemInitHash(name, size, shape, flags);
}
#else
constexpr uint64_t kLockMemoryPercent = 110;
inline HTAB* attach_shared_table(const char* name, long size, HASHCTL* shape, int flags) {
  return ShmemInitHash(name, size / 2, size, shape, flags);
}
#endif

// 15 keeps its lists as SHM_QUEUE, and later versions as dlist. In both, the head is a link of the ring.
using Link = decltype(PROCLOCK::lockLink);

#if PG_VERSION_NUM >= 190000
constexpr size_t kQueueLinkOfProcess = offsetof(PGPROC, waitLink);
#else
constexpr size_t kQueueLinkOfProcess = offsetof(PGPROC, links);
#endif

template <class Head>
const Link* as_link(const Head& list) {
  return reinterpret_cast<const Link*>(&list);
}

template <class Head>
const Link* first_link(const Head& list) {
  return static_cast<const volatile Link*>(as_link(list))->next;
}

// `offset` is that of the link within a T.
template <class T, class Head, class Visit>
void for_each_linked(const Head& list, size_t offset, Visit visit) {
  for (const Link* link = first_link(list); link != as_link(list); link = link->next)
    visit(*reinterpret_cast<const T*>(reinterpret_cast<const char*>(link) - offset));
}

// ---- Settings ----

// The connections that an ordinary role cannot have.
inline int reserved_connections() {
#if PG_VERSION_NUM >= 160000
  return SuperuserReservedConnections + ReservedConnections;
#else
  return ReservedBackends;
#endif
}

// The callback by which a string setting of the server tells this process of a new value.
inline GucStringAssignHook& assign_hook_of(const char* name) {
#if PG_VERSION_NUM >= 160000
  config_generic* setting = find_option(name, false, true, FATAL);
#else
  config_generic* setting = nullptr;
  for (int i = 0; i < GetNumConfigOptions(); ++i)
    if (strcmp(get_guc_variables()[i]->name, name) == 0) setting = get_guc_variables()[i];
#endif
  if (setting == nullptr || setting->vartype != PGC_STRING)
    elog(FATAL, "pg_fastpaths needs the server's setting %s", name);
#if PG_VERSION_NUM >= 190000
  return setting->_string.assign_hook;
#else
  return reinterpret_cast<config_string*>(setting)->assign_hook;
#endif
}

// ---- The executor ----

#if PG_VERSION_NUM >= 190000
constexpr CommandTag kLastCommandTag = CMDTAG_WAIT;
using Jumble = const JumbleState;
#define PLANNER_PARAMETERS int options, ParamListInfo parameters, ExplainState *explain
#define PLANNER_ARGUMENTS options, parameters, explain
#else
constexpr CommandTag kLastCommandTag = CMDTAG_VACUUM;
using Jumble = JumbleState;
#define PLANNER_PARAMETERS int options, ParamListInfo parameters
#define PLANNER_ARGUMENTS options, parameters
#endif

// What ExecutorRun takes after the QueryDesc, as parameters and as arguments.
#if PG_VERSION_NUM >= 180000
#define EXECUTOR_RUN_PARAMETERS ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS direction, count
#else
#define EXECUTOR_RUN_PARAMETERS ScanDirection direction, uint64 count, bool execute_once
#define EXECUTOR_RUN_ARGUMENTS direction, count, execute_once
#endif

// Raises the error that running the plan would, if the current role lacks a privilege.
inline void check_privileges(const PlannedStmt* plan) {
#if PG_VERSION_NUM >= 160000
  ExecCheckPermissions(plan->rtable, plan->permInfos, true);
#else
  ExecCheckRTPerms(plan->rtable, true);
#endif
}

// ---- Plans ----

constexpr bool kSqlFunctionsHaveCustomPlans = PG_VERSION_NUM >= 180000;

// Calls visit(relid) for each table that a plan writes to.
template <class Visit>
void for_each_target(const PlannedStmt* plan, Visit visit) {
#if PG_VERSION_NUM >= 190000
  for (int at = -1; (at = bms_next_member(plan->resultRelationRelids, at)) >= 0;)
    visit(rt_fetch(at, plan->rtable)->relid);
#else
  for (int i = 0; i < list_length(plan->resultRelations); ++i)
    visit(rt_fetch(list_nth_int(plan->resultRelations, i), plan->rtable)->relid);
#endif
}

inline Oid first_target(const PlannedStmt* plan) {
  Oid first = InvalidOid;
  for_each_target(plan, [&](Oid relid) { first = OidIsValid(first) ? first : relid; });
  return first;
}

// Calls `visit` for an expression's children, until it returns true.
inline bool any_child(Node* expression, bool (*visit)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return expression_tree_walker_impl(expression, visit, context);
#else
  return expression_tree_walker(expression,
                                reinterpret_cast<bool (*)()>(reinterpret_cast<pg_funcptr_t>(visit)), context);
#endif
}

}  // namespace fastpaths
