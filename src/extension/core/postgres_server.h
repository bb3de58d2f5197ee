// PostgresServer reads the server's variables for StatementTracker and LockTracker, which do not include
// postgres.h. It is their template parameter `Server`. test/simulated_server.h has its counterpart for the
// unit tests.
#pragma once

#include "board/diagnoses.h"
#include "extension/core/settings.h"
#include "locks/request_counter.h"
#include "pg/compat.h"

namespace fastpaths {

// Our code that does not include postgres.h has its own copies of these constants.
static_assert(kAccessShare == AccessShareLock && kRowExclusive == RowExclusiveLock);
static_assert(kRowExclusive + 1 == ShareUpdateExclusiveLock);
static_assert(int{kRelationLock} == LOCKTAG_RELATION && int{kExtendLock} == LOCKTAG_RELATION_EXTEND);
static_assert(int{kPageLock} == LOCKTAG_PAGE && int{kTupleLock} == LOCKTAG_TUPLE);
static_assert(int{kTransactionLock} == LOCKTAG_TRANSACTION &&
              int{kVirtualTransactionLock} == LOCKTAG_VIRTUALTRANSACTION);
static_assert(int{kSpeculativeTokenLock} == LOCKTAG_SPECULATIVE_TOKEN && int{kObjectLock} == LOCKTAG_OBJECT);
static_assert(int{kAdvisoryLock} == LOCKTAG_ADVISORY && int{kLockTypeCount} > LOCKTAG_LAST_TYPE);
static_assert(kFirstNormalOid == FirstNormalObjectId);

struct PostgresServer {
  // ---- An entry of the LOCALLOCK table ----

  using LocalLock = LOCALLOCK;

  // From PostgreSQL 18 on, the fast-path slots are divided into groups.
  static constexpr bool kHasSlotGroups = kFastPathSizeDependsOnSetting;

  static Oid relid(const LOCALLOCK& lock) { return lock.tag.lock.locktag_field2; }
  static LOCKMODE mode(const LOCALLOCK& lock) { return lock.tag.mode; }
  static size_t lock_type(const LOCALLOCK& lock) { return lock.tag.lock.locktag_type; }
  static bool is_granted(const LOCALLOCK& lock) { return lock.nLocks != 0; }

  // A fast-path lock has neither a LOCK nor a PROCLOCK in the shared lock table.
  static bool has_shared_lock(const LOCALLOCK& lock) { return lock.lock != nullptr; }
  static bool has_proclock(const LOCALLOCK& lock) { return lock.proclock != nullptr; }

  static bool is_relation_of_own_database(const LOCALLOCK& lock) {
    const LOCKTAG& tag = lock.tag.lock;
    const Oid database = tag.locktag_field1;
    return tag.locktag_type == LOCKTAG_RELATION && database != InvalidOid && database == MyDatabaseId;
  }

  // Every wait for a lock starts the deadlock timer, so this value changes with each wait.
  static Timestamp last_lock_wait_start() { return get_timeout_start_time(DEADLOCK_TIMEOUT); }

  // ---- Times ----

  static Timestamp now() { return GetCurrentTimestamp(); }
  static Timestamp statement_start() { return MyBEEntry->st_activity_start_timestamp; }
  static Timestamp state_start() { return MyBEEntry->st_state_start_timestamp; }
  static Timestamp transaction_start() { return MyBEEntry->st_xact_start_timestamp; }

  // ---- The current statement ----

  static bool has_query_string() { return debug_query_string != nullptr; }

  // Returns the beginning of the query string, or an empty text if no statement may be stored.
  static std::string_view storable_query_string(size_t max_bytes) {
    if (!settings.track_query_text || !pgstat_track_activities) return {};
    return {debug_query_string, strnlen(debug_query_string, max_bytes)};
  }

  // STATE_FASTPATH stands for the protocol's FunctionCall message, and has nothing to do with locks.
  static bool is_in_function_call_message() { return MyBEEntry->st_state == STATE_FASTPATH; }
  static bool is_in_transaction() { return IsTransactionState(); }
  static bool is_exiting() { return proc_exit_inprogress; }
  static SubTransactionId subtransaction() { return GetCurrentSubTransactionId(); }
  static uint64_t query_id() { return MyBEEntry->st_query_id; }
  static bool updates_process_title() { return update_process_title; }

  // The part of the process title that changes, such as "SELECT".
  static Activity process_title_activity() {
    int length = 0;
    const char* text = get_ps_display(&length);
    Activity activity{};
    if (length > 0) activity.assign({text, static_cast<size_t>(length)});
    return activity;
  }

  // Returns zero unless this process is a parallel worker.
  static uint64_t parallel_leader_query_id();

  // Whether a password could be guessed from the query id of the current query string.
  static bool query_string_may_reveal_password();

  // ---- The session ----

  static Oid database() { return MyDatabaseId; }
  static const char* application_name() { return ::application_name != nullptr ? ::application_name : ""; }

  // Unlike GetUserId(), this may be called before the session has a role.
  static Oid current_role() {
    Oid role = InvalidOid;
    int security_context = 0;
    GetUserIdAndSecContext(&role, &security_context);
    return role;
  }

  // ---- Our settings ----

  static int spike_min_locks() { return settings.spike_min_locks; }
  static bool logs_every_statement() { return settings.log_min_overflows == 0; }
};

}  // namespace fastpaths
