// Includes PostgreSQL's headers, and hides the differences between the supported versions behind functions
// and constants. No other file may include a header of the server or test its version.
#pragma once

// PostgreSQL redefines functions of the C library as macros, so the C++ headers must be included first.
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
#include "access/multixact.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/twophase.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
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
#include "commands/extension.h"
#include "commands/prepare.h"
#include "commands/trigger.h"
#include "common/file_perm.h"
#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "executor/executor.h"
#include "executor/instrument.h"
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
#include "replication/slot.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/pg_shmem.h"
#include "storage/pmsignal.h"
#include "storage/predicate.h"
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

// PostgreSQL 15 defines PGDLLEXPORT as empty and exports every symbol. We export only our entry points, on
// every version.
#undef PGDLLEXPORT
#ifdef WIN32
#define PGDLLEXPORT __declspec(dllexport)
#undef open  // The server's macro would rename our methods called open().
#else
#define PGDLLEXPORT __attribute__((visibility("default")))
#endif

namespace fastpaths {

// ---- Processes ----

// With EXEC_BACKEND, as on Windows, a child inherits no memory from the postmaster. Each child runs _PG_init
// and shmem_startup_hook again.
#ifdef EXEC_BACKEND
constexpr bool kChildrenAreForked = false;
#else
constexpr bool kChildrenAreForked = true;
#endif

// Only the low 32 bits of PostmasterPid are used. On Windows our compiler, MinGW, has a 64-bit pid_t, but the
// variable has only 32 bits if the server was built with MSVC.
inline int32_t postmaster_pid() { return static_cast<int32_t>(PostmasterPid); }

// The number of PGPROCs, not counting those of prepared transactions. Our own shared memory has one
// BackendEntry for each of them, at the same index.
inline uint32_t proc_count() { return ProcGlobal->allProcCount; }

inline uint32_t proc_number_of(const PGPROC* proc) {
  return static_cast<uint32_t>(proc - ProcGlobal->allProcs);
}

// The result is volatile, because callers read another process's PGPROC without a lock.
inline const volatile PGPROC& proc_at(uint32_t proc_number) { return ProcGlobal->allProcs[proc_number]; }

// Before PostgreSQL 17, an exited process leaves its pid in its PGPROC, and a WAL sender also leaves its
// xmin. But every process gives up its latch.
inline bool is_in_use(const volatile PGPROC& proc) { return proc.procLatch.owner_pid != 0; }

inline void read_barrier() { pg_read_barrier(); }

// These return the length of the server's array of PgBackendStatus, and a backend's index in that array.
// Before PostgreSQL 17, the index is negative for a process that has no backend id.
#if PG_VERSION_NUM >= 170000
inline size_t backend_status_count() { return MaxBackends + NUM_AUXILIARY_PROCS; }
inline int backend_status_index(uint32_t proc_number) { return static_cast<int>(proc_number); }
#else
inline size_t backend_status_count() { return MaxBackends + NUM_AUXPROCTYPES; }
inline int backend_status_index(uint32_t proc_number) { return proc_at(proc_number).backendId - 1; }
#endif

// ---- Wait events ----

// The bits of wait_event_info that hold the class, such as PG_WAIT_LOCK.
constexpr uint32 kWaitEventClassMask = 0xFF000000;

// The wait of a process that needs a cleanup lock, until all other pins of the buffer have been released.
#if PG_VERSION_NUM >= 190000
constexpr uint32 kBufferPinWaitEvent = WAIT_EVENT_BUFFER_CLEANUP;
#elif PG_VERSION_NUM >= 170000
constexpr uint32 kBufferPinWaitEvent = WAIT_EVENT_BUFFER_PIN;
#else
constexpr uint32 kBufferPinWaitEvent = PG_WAIT_BUFFER_PIN;
#endif

#if PG_VERSION_NUM >= 170000
constexpr uint32 kMessageQueuePutWaitEvent = WAIT_EVENT_MESSAGE_QUEUE_PUT_MESSAGE;
constexpr uint32 kMessageQueueReceiveWaitEvent = WAIT_EVENT_MESSAGE_QUEUE_RECEIVE;
constexpr uint32 kMessageQueueSendWaitEvent = WAIT_EVENT_MESSAGE_QUEUE_SEND;
#else
constexpr uint32 kMessageQueuePutWaitEvent = WAIT_EVENT_MQ_PUT_MESSAGE;
constexpr uint32 kMessageQueueReceiveWaitEvent = WAIT_EVENT_MQ_RECEIVE;
constexpr uint32 kMessageQueueSendWaitEvent = WAIT_EVENT_MQ_SEND;
#endif

// From PostgreSQL 17 on, extensions register their own wait events, which get the ids 1, 2, 3 and so on.
// On a server that is built for testing, injection points take their ids from the same sequence. This returns
// how many have been registered. It takes WaitEventCustomLock in shared mode.
#if PG_VERSION_NUM >= 170000
inline uint32 count_custom_wait_events() {
  uint32 total = 0;
  for (const uint32 event_class : {PG_WAIT_EXTENSION, PG_WAIT_INJECTIONPOINT}) {
    int count = 0;
    char** names = GetWaitEventCustomNames(event_class, &count);
    for (int i = 0; i < count; ++i) pfree(names[i]);
    pfree(static_cast<void*>(names));
    total += count;
  }
  return total;
}
#else
inline uint32 count_custom_wait_events() { return 0; }
#endif

// What SyncRepWaitForLSN() appends to the process title. The arguments are the two halves of the LSN.
#if PG_VERSION_NUM >= 190000
constexpr const char* kSyncRepTitleFormat = "waiting for %X/%08X";
#else
constexpr const char* kSyncRepTitleFormat = "waiting for %X/%X";
#endif

// ---- Transactions ----

// Identifies the process's open transaction among all transactions of that process. It is zero between two.
#if PG_VERSION_NUM >= 170000
inline uint32_t local_transaction_id(const volatile PGPROC& proc) { return proc.vxid.lxid; }
#else
inline uint32_t local_transaction_id(const volatile PGPROC& proc) { return proc.lxid; }
#endif

// This takes XidGenLock and then ProcArrayLock, both in shared mode.
#if PG_VERSION_NUM >= 190000
inline TransactionId oldest_active_transaction() {
  return GetOldestActiveTransactionId(/*inCommitOnly=*/false, /*allDbs=*/true);
}
#else
inline TransactionId oldest_active_transaction() { return GetOldestActiveTransactionId(); }
#endif

#if PG_VERSION_NUM >= 170000
inline const volatile TransamVariablesData& transaction_id_state() { return *TransamVariables; }
#else
inline const volatile VariableCacheData& transaction_id_state() { return *ShmemVariableCache; }
#endif

// These two have the layout of GlobalTransactionData and TwoPhaseStateData, which are private to twophase.c.
struct PreparedTransactionEntry {
  void* next_free;
  int proc_number;
  TimestampTz prepared_at;
  XLogRecPtr start_lsn;
  XLogRecPtr end_lsn;
  std::conditional_t<PG_VERSION_NUM >= 190000, uint64, TransactionId> xid;
  Oid owner;
  int locking_backend;
  bool is_valid;
  bool is_on_disk;
  bool is_in_redo;
  char gid[GIDSIZE];
};

struct PreparedTransactionTable {
  void* first_free;
  int count;
  PreparedTransactionEntry* entries[FLEXIBLE_ARRAY_MEMBER];  // `count` of them are in use
};

// The size with which ShmemInitStruct() finds that table.
#if PG_VERSION_NUM >= 190000
inline Size prepared_table_bytes() { return static_cast<Size>(SHMEM_ATTACH_UNKNOWN_SIZE); }
#else
inline Size prepared_table_bytes() { return TwoPhaseShmemSize(); }
#endif

// ---- Replication slots ----

#if PG_VERSION_NUM >= 190000
inline int replication_slot_count() { return max_replication_slots + max_repack_replication_slots; }
inline int32_t slot_active_pid(const volatile ReplicationSlot& slot) {
  const ProcNumber proc_number = slot.active_proc;
  return proc_number != INVALID_PROC_NUMBER ? proc_at(proc_number).pid : 0;
}
#else
inline int replication_slot_count() { return max_replication_slots; }
inline int32_t slot_active_pid(const volatile ReplicationSlot& slot) {
  return static_cast<int32_t>(slot.active_pid);
}
#endif

// An invalidated slot holds nothing back.
#if PG_VERSION_NUM >= 160000
inline bool is_slot_invalidated(const volatile ReplicationSlot& slot) {
  return slot.data.invalidated != RS_INVAL_NONE;
}
#else
inline bool is_slot_invalidated(const volatile ReplicationSlot& slot) {
  return slot.data.invalidated_at != InvalidXLogRecPtr && slot.data.restart_lsn == InvalidXLogRecPtr;
}
#endif

#if PG_VERSION_NUM >= 170000
inline Timestamp slot_inactive_since(const volatile ReplicationSlot& slot) { return slot.inactive_since; }
#else
inline Timestamp slot_inactive_since(const volatile ReplicationSlot& /*slot*/) { return 0; }
#endif

// ---- Buffers ----

// We count insertions into bufmgr.c's PrivateRefCountHash by replacing one of its dynahash callbacks, which
// we call "tapping" the table. From PostgreSQL 19 on it is a simplehash table, which has no callbacks.
constexpr bool kPinsCanBeTapped = PG_VERSION_NUM < 190000;

#if PG_VERSION_NUM >= 190000
inline uint64 read_buffer_state(BufferDesc* buffer) { return pg_atomic_read_u64(&buffer->state); }
#else
inline uint32 read_buffer_state(BufferDesc* buffer) { return pg_atomic_read_u32(&buffer->state); }
#endif

// A BufferTag without its fork number.
struct BlockLocation {
  Oid tablespace;
  Oid database;  // invalid for a shared catalog
  Oid filenode;
  BlockNumber block;
};

#if PG_VERSION_NUM >= 160000
inline BlockLocation block_location_of(const BufferTag& tag) {
  return {tag.spcOid, tag.dbOid, BufTagGetRelNumber(&tag), tag.blockNum};
}
inline Oid relid_of_filenode(Oid tablespace, Oid filenode) {
  return RelidByRelfilenumber(tablespace, filenode);
}
#else
inline BlockLocation block_location_of(const BufferTag& tag) {
  return {tag.rnode.spcNode, tag.rnode.dbNode, tag.rnode.relNode, tag.blockNum};
}
inline Oid relid_of_filenode(Oid tablespace, Oid filenode) {
  return RelidByRelfilenode(tablespace, filenode);
}
#endif

// ---- Fast-path locks ----

// From PostgreSQL 18 on, max_locks_per_transaction determines how many groups of 16 fast-path slots a backend
// has. Earlier versions have one group. fast_path_bits() returns this backend's lock bits, one word per
// group.
#if PG_VERSION_NUM >= 180000
constexpr bool kFastPathSizeDependsOnSetting = true;
inline uint32 fast_path_groups() { return FastPathLockGroupsPerBackend; }
inline const uint64_t* fast_path_bits() { return MyProc->fpLockBits; }
#else
constexpr bool kFastPathSizeDependsOnSetting = false;
constexpr uint32 fast_path_groups() { return 1; }
// The cast is for macOS, where the server's uint64 is not the same type as uint64_t.
inline const uint64_t* fast_path_bits() { return reinterpret_cast<const uint64_t*>(&MyProc->fpLockBits); }
#endif

// Takes a transaction-level lock. Returns false if that would mean a wait, or if the shared lock table is
// full. If `local_lock` is not null, it receives the lock's LOCALLOCK.
inline bool try_lock(const LOCKTAG& tag, LOCKMODE mode, LOCALLOCK** local_lock) {
#if PG_VERSION_NUM >= 180000
  const LockAcquireResult result =
      LockAcquireExtended(&tag, mode, /*sessionLock=*/false, /*dontWait=*/true, /*reportMemoryError=*/false,
                          local_lock, /*logLockFailure=*/false);
#else
  const LockAcquireResult result = LockAcquireExtended(&tag, mode, /*sessionLock=*/false, /*dontWait=*/true,
                                                       /*reportMemoryError=*/false, local_lock);
#endif
  return result != LOCKACQUIRE_NOT_AVAIL;
}

// ---- The shared lock table ----

// The server sizes the shared lock table for this many transactions, each with max_locks_per_transaction
// locks.
inline uint32_t max_lock_holders() { return MaxBackends + max_prepared_xacts; }

// The memory that the server reserves for the shared lock table, as a percentage of its own estimate. Before
// PostgreSQL 19, it adds a safety margin of 10%.
constexpr uint64_t kLockMemoryPercent = PG_VERSION_NUM >= 190000 ? 100 : 110;

// Returns a handle for a hash table that the server has already created in shared memory.
#if PG_VERSION_NUM >= 190000
inline HTAB* attach_shared_hash(const char* name, int64 max_entries, HASHCTL* control, int flags) {
  return ShmemInitHash(name, max_entries, control, flags);
}
#else
inline HTAB* attach_shared_hash(const char* name, long max_entries, HASHCTL* control, int flags) {
  return ShmemInitHash(name, /*init_size=*/max_entries / 2, max_entries, control, flags);
}
#endif

// The lock manager's lists are SHM_QUEUEs in PostgreSQL 15, and dlists later. Both kinds are circular. The
// list's head begins with a ListLink, to which the last element points back.
using ListLink = decltype(PROCLOCK::lockLink);

// The offset of the member that links a PGPROC into a lock's wait queue.
#if PG_VERSION_NUM >= 190000
constexpr size_t kWaitQueueLinkOffset = offsetof(PGPROC, waitLink);
#else
constexpr size_t kWaitQueueLinkOffset = offsetof(PGPROC, links);
#endif

template <class ListHead>
const ListLink* head_link(const ListHead& list) {
  return reinterpret_cast<const ListLink*>(&list);
}

// The read is volatile, so that a caller can test for an empty list without the list's lock.
template <class ListHead>
const ListLink* first_link(const ListHead& list) {
  return static_cast<const volatile ListLink*>(head_link(list))->next;
}

// Calls visit(const Element&) for each element of a list. `link_offset` is the offset of the list's link
// within an Element.
template <class Element, class ListHead, class Visit>
void for_each_in_list(const ListHead& list, size_t link_offset, Visit visit) {
  for (const ListLink* link = first_link(list); link != head_link(list); link = link->next)
    visit(*reinterpret_cast<const Element*>(reinterpret_cast<const char*>(link) - link_offset));
}

// Calls visit(const PROCLOCK&) for each PROCLOCK that `proc` has in one partition of the shared lock table.
// The caller must hold that partition's LWLock.
template <class Visit>
void for_each_proclock(const PGPROC& proc, uint32_t partition, Visit visit) {
  for_each_in_list<PROCLOCK>(proc.myProcLocks[partition], offsetof(PROCLOCK, procLink), visit);
}

// ---- Settings ----

// The number of connections that an ordinary role cannot use.
inline int reserved_connections() {
#if PG_VERSION_NUM >= 160000
  return SuperuserReservedConnections + ReservedConnections;
#else
  return ReservedBackends;
#endif
}

// Whether log_min_messages lets a backend's errors reach the log. Otherwise emit_log_hook does not get them.
inline bool are_errors_logged() {
#if PG_VERSION_NUM >= 190000
  const int level = log_min_messages[B_BACKEND];
#else
  const int level = log_min_messages;
#endif
  // For the log, the level LOG ranks above ERROR, although its number is lower.
  return level <= ERROR && level != LOG;
}

// From PostgreSQL 16 on, the list is allocated in the current memory context.
inline Span<config_generic*> all_settings() {
#if PG_VERSION_NUM >= 160000
  int count = 0;
  config_generic** first = get_guc_variables(&count);
#else
  const int count = GetNumConfigOptions();
  config_generic** first = get_guc_variables();
#endif
  return {first, first + count};
}

// Returns a reference to the assign hook of one of the server's string settings, so that the caller can
// replace the hook in this process.
inline GucStringAssignHook& assign_hook_of(const char* name) {
#if PG_VERSION_NUM >= 160000
  config_generic* setting =
      find_option(name, /*create_placeholders=*/false, /*skip_errors=*/true, /*elevel=*/FATAL);
#else
  config_generic* setting = nullptr;
  for (int i = 0; i < GetNumConfigOptions(); ++i) {
    if (strcmp(get_guc_variables()[i]->name, name) == 0) setting = get_guc_variables()[i];
  }
#endif
  if (setting == nullptr || setting->vartype != PGC_STRING)
    elog(FATAL, "pg_fastpaths needs the server's setting %s", name);
#if PG_VERSION_NUM >= 190000
  return setting->_string.assign_hook;
#else
  return reinterpret_cast<config_string*>(setting)->assign_hook;
#endif
}

// ---- Statements and hooks ----

// Before PostgreSQL 17, the query id of a CALL statement depends on the values of its arguments.
constexpr bool kQueryIdOfCallIgnoresConstants = PG_VERSION_NUM >= 170000;

// The command tag with the highest number. Check this when adding support for a version.
#if PG_VERSION_NUM >= 190000
constexpr CommandTag kLastCommandTag = CMDTAG_WAIT;
#else
constexpr CommandTag kLastCommandTag = CMDTAG_VACUUM;
#endif

// What the last parameter of post_parse_analyze_hook points to.
#if PG_VERSION_NUM >= 190000
using HookJumbleState = const JumbleState;
#else
using HookJumbleState = JumbleState;
#endif

// What planner_hook takes after the query string, as a list of parameters and as a list of arguments.
#if PG_VERSION_NUM >= 190000
#define PLANNER_PARAMETERS int options, ParamListInfo parameters, ExplainState *explain
#define PLANNER_ARGUMENTS options, parameters, explain
#else
#define PLANNER_PARAMETERS int options, ParamListInfo parameters
#define PLANNER_ARGUMENTS options, parameters
#endif

// What ExecutorRun_hook takes after the QueryDesc, as a list of parameters and as a list of arguments.
#if PG_VERSION_NUM >= 180000
#define EXECUTOR_RUN_PARAMETERS ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS direction, count
#else
#define EXECUTOR_RUN_PARAMETERS ScanDirection direction, uint64 count, bool execute_once
#define EXECUTOR_RUN_ARGUMENTS direction, count, execute_once
#endif

// ---- Plans ----

// Before PostgreSQL 18, the statements of a LANGUAGE sql function always get generic plans.
constexpr bool kSqlFunctionsHaveCustomPlans = PG_VERSION_NUM >= 180000;

// Raises the executor's error if the current role lacks a privilege on a relation of the plan.
inline void check_plan_privileges(const PlannedStmt* plan) {
#if PG_VERSION_NUM >= 160000
  ExecCheckPermissions(plan->rtable, plan->permInfos, /*ereport_on_violation=*/true);
#else
  ExecCheckRTPerms(plan->rtable, /*ereport_on_violation=*/true);
#endif
}

// Whether the planner has added this relation to a plan as a partition or a child of another. Privileges are
// checked only on the parent.
#if PG_VERSION_NUM >= 160000
inline bool is_inheritance_child(const RangeTblEntry& entry) { return entry.perminfoindex == 0; }
#else
inline bool is_inheritance_child(const RangeTblEntry& entry) { return entry.requiredPerms == 0; }
#endif

// Calls visit(relid) for each table that a plan writes to.
template <class Visit>
void for_each_result_relation(const PlannedStmt* plan, Visit visit) {
#if PG_VERSION_NUM >= 190000
  const Bitmapset* rt_indexes = plan->resultRelationRelids;
  for (int i = bms_next_member(rt_indexes, -1); i >= 0; i = bms_next_member(rt_indexes, i))
    visit(rt_fetch(i, plan->rtable)->relid);
#else
  for (int i = 0; i < list_length(plan->resultRelations); ++i)
    visit(rt_fetch(list_nth_int(plan->resultRelations, i), plan->rtable)->relid);
#endif
}

// The first table that a plan writes to, or InvalidOid if the plan only reads.
inline Oid first_result_relation(const PlannedStmt* plan) {
  Oid first = InvalidOid;
  for_each_result_relation(plan, [&](Oid relid) {
    if (!OidIsValid(first)) first = relid;
  });
  return first;
}

// This is expression_tree_walker(), with a callback type that C++ accepts. It calls `visit` for each child of
// the expression, and stops and returns true as soon as a call returns true.
inline bool walk_expression_children(Node* expression, bool (*visit)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return expression_tree_walker_impl(expression, visit, context);
#else
  return expression_tree_walker(expression,
                                reinterpret_cast<bool (*)()>(reinterpret_cast<pg_funcptr_t>(visit)), context);
#endif
}

}  // namespace fastpaths
