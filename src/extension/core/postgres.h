// What model/backend.h asks about the server. Each answer is read from where the server keeps it anyway.
#pragma once

#include "extension/board_lifecycle.h"
#include "extension/core/settings.h"
#include "locks/request_counter.h"
#include "pg/compat.h"
#include "pg/server_title.h"
#include "sessions/server/exit_timer.h"

namespace fastpaths {

static_assert(kAccessShare == AccessShareLock && kRowExclusive == RowExclusiveLock &&
              kRowExclusive + 1 == ShareUpdateExclusiveLock);

static_assert(kRelationLock == LOCKTAG_RELATION && kLockTypes > LOCKTAG_LAST_TYPE &&
              kFirstUserRelation == FirstNormalObjectId);

// Null unless this is a parallel worker.
inline BackendEntry* leader_entry() {
  const PGPROC* leader = IsParallelWorker() && MyProc != nullptr ? MyProc->lockGroupLeader : nullptr;
  return leader != nullptr ? &board.backend_entry(proc_number_of(leader)) : nullptr;
}

struct Postgres {
  // ---- Locks ----

  using Entry = LOCALLOCK;
  static constexpr bool kHasGroups = kSlotsFollowSetting;

  static Oid relid(const Entry& entry) { return entry.tag.lock.locktag_field2; }
  static LOCKMODE mode(const Entry& entry) { return entry.tag.mode; }
  static size_t type(const Entry& entry) { return entry.tag.lock.locktag_type; }
  static bool has_reached_shared_table(const Entry& entry) { return entry.lock != nullptr; }
  static bool is_granted(const Entry& entry) { return entry.nLocks != 0; }
  static bool is_in_shared_table(const Entry& entry) { return entry.proclock != nullptr; }

  static bool is_own_relation(const Entry& entry) {
    const LOCKTAG& tag = entry.tag.lock;
    return tag.locktag_type == LOCKTAG_RELATION && tag.locktag_field1 != InvalidOid &&
           tag.locktag_field1 == MyDatabaseId;
  }

  // Every wait for a lock starts the deadlock timer.
  static Timestamp last_wait_start() { return get_timeout_start_time(DEADLOCK_TIMEOUT); }

  // ---- Times ----

  static Timestamp now() { return GetCurrentTimestamp(); }
  static Timestamp statement_start() { return MyBEEntry->st_activity_start_timestamp; }
  static Timestamp state_start() { return MyBEEntry->st_state_start_timestamp; }
  static Timestamp transaction_start() { return MyBEEntry->st_xact_start_timestamp; }

  // ---- The work in hand ----

  static bool has_query_text() { return debug_query_string != nullptr; }
  static bool is_in_function_call() { return MyBEEntry->st_state == STATE_FASTPATH; }
  static bool is_in_transaction() { return IsTransactionState(); }
  static SubTransactionId subtransaction() { return GetCurrentSubTransactionId(); }
  static uint64_t query_id() { return MyBEEntry->st_query_id; }
  static bool keeps_title() { return update_process_title; }
  static Activity title() { return copy_server_title(); }

  static uint64_t leaders_query_id() {
    const BackendEntry* leader = leader_entry();
    return leader != nullptr ? leader->query_id.get() : 0;
  }

  // Returns whether the process is exiting.
  static bool notice_exit() {
    if (proc_exit_inprogress) start_exit_timer();
    return proc_exit_inprogress;
  }

  // ---- The session ----

  static Oid database() { return MyDatabaseId; }

  static const char* application() { return application_name != nullptr ? application_name : ""; }

  // Unlike GetUserId(), this may be called before there is one.
  static Oid role() {
    Oid role = InvalidOid;
    int context = 0;
    GetUserIdAndSecContext(&role, &context);
    return role;
  }

  static int spike_min_locks() { return settings.spike_min_locks; }
  static bool logs_every_statement() { return settings.log_min_overflows == 0; }
};

}  // namespace fastpaths
