// Defines the series of the activity history (our stored samples of earlier activity).
//
// A series is a list of rows, each of which covers a second, or a longer time once it has been downsampled. A
// row has a few values for each "group" that occurred in its time. The timeline's samples are the simplest
// series: a SampleGroup has one value, its milliseconds. This file defines the groups of the other series,
// except for those in limit_records.h and plan_records.h.
//
// The values of a group are some sums, followed by some maxima. When a row has too many groups, the smallest
// are "shortened": they lose their last members, and are added up by the members that remain. So each group
// lists its most important members first. The first member is always the role that the group belongs to.
//
// A change to a group changes the saved history and the tables of a recording. Both store the numbers of
// the enums below, so those numbers must not change.
#pragma once

#include "board/history_area.h"

namespace fastpaths {

constexpr size_t kMaxSeriesValues = 13;
using SeriesValues = std::array<uint64_t, kMaxSeriesValues>;

// A group is shortened in up to this many steps.
constexpr size_t kShorteningSteps = 2;
using MemberCounts = std::array<size_t, kShorteningSteps>;

// Identifies a statement within one role and database. Its text is in a StatementTextRecord.
struct StatementRef {
  uint64_t query_id_or_hash;  // zero if the statement is not known
  uint32_t has_query_id;

  uint64_t query_id() const { return has_query_id != 0 ? query_id_or_hash : 0; }
};

// A transaction's "locking statements" are the first few that wrote or took a lock. These are the hashes of
// their texts, in the order in which they ran. The unused elements are zero.
constexpr size_t kMaxLockingStatements = 6;
using LockingTextHashes = std::array<uint64_t, kMaxLockingStatements>;

// ---- Blame ----
//
// A "root blocker" is what a queue of blocked processes waits for in the end. The "first waiter" is the
// process that has waited longest among those that the root blocks directly.

enum RootKind : uint32_t {
  kUnknownRoot = 0,
  kProcessRoot = 1,   // a process that is not blocked itself
  kLikelyRoot = 2,    // the process with the oldest snapshot, or the only one that may have the buffer pinned
  kPreparedRoot = 3,  // a prepared transaction
  kDeadlockRoot = 4,  // a process that is in a cycle of waits
};

enum BlameFlag : uint32_t {
  // The root is an autovacuum worker that does not yield to waiters.
  kRootPreventsWraparound = 1,

  // The root is committing, and waits for a synchronous standby.
  kRootWaitsForStandby = 2,

  // The root's transaction has run the statement in which the first waiter waits.
  kRootRanWaitersStatement = 4,

  kWaiterIsReplay = 8,  // the first waiter is the startup process
  kIsNotifyLock = 16,   // the lock is the one that NOTIFY takes at commit

  // The root is in the middle of a statement or a pipeline, and waits for its client.
  kRootWaitsForClient = 32,

  // Other roots block the first waiter too. For kLikelyRoot, the root may instead be in another database.
  kIsOneOfSeveralRoots = 64,

  // A process other than the first waiter wants a lock that blocks writes, and has a queue behind it.
  kHasDdlFurtherBack = 128,
};

// The server's numbers for some lock modes. A mode from kShareUpdateExclusive on is one that DDL takes. A
// queued request for a mode from kShare on blocks all later writes.
constexpr uint32_t kShareUpdateExclusive = 4;
constexpr uint32_t kShare = 5;
constexpr uint32_t kAccessExclusive = 8;

enum BlameValue : size_t {
  kBlamedMs,  // the only sum: how long all processes together waited for this root

  kBlameSeenAt,           // a Timestamp
  kRootTransactionStart,  // a Timestamp, or zero outside a transaction
  kRootActivityStart,     // when the root's statement or idle time began; zero if that is not known
  kRootTransactionMs,     // the age of the root's transaction
  kRootActivityMs,        // the age of the root's statement or idle time
  kLongestWaitMs,
  kMostWaiters,
  kExampleRow,  // for a wait on a row, its ctid: the block number times 65536, plus the offset
  kBlameValueCount,
};

// A root blocker, together with the object for which its first waiter waits.
struct BlameGroup {
  static constexpr BlockType kBlockType = kBlameBlock;
  static constexpr size_t kSumCount = 1;
  static constexpr size_t kValueCount = kBlameValueCount;

  uint32_t userid;
  uint32_t datid;
  uint32_t root_kind;  // a RootKind
  uint32_t flags;      // BlameFlag bits
  std::string_view datname;
  std::string_view usename;
  std::string_view application_name;
  std::string_view backend_type;
  std::string_view state;  // as in pg_stat_activity, or "prepared" or "deadlock"

  uint32_t wait_kind;  // a WaitKind
  uint32_t lock_type;  // a LockType
  uint32_t lock_mode;  // the mode that the first waiter wants
  uint32_t object_datid;
  uint32_t encoding;  // of the next three texts, as a pg_enc
  std::string_view charset;
  std::string_view object;     // the name of the relation, or the key of an advisory lock
  std::string_view waits_for;  // a description such as "AccessExclusiveLock on orders"

  uint32_t waiter_userid;
  uint32_t waiter_datid;

  // The second step of shortening removes these members too.
  std::string_view waiter_application_name;
  StatementRef waiter_statement;

  // The first step of shortening removes these members.
  int32_t pid;
  uint32_t prepared_xid;
  int32_t waiter_pid;  // set only if the first waiter wants a lock mode of DDL
  StatementRef statement;
  LockingTextHashes locking_statements;
  uint32_t is_complete;  // zero in a shortened group

  static constexpr MemberCounts kMembersAfterShortening{22, 19};

  bool has(BlameFlag flag) const { return (flags & flag) != 0; }

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.userid, self.datid, self.root_kind, self.flags, self.datname, self.usename,
          self.application_name, self.backend_type, self.state, self.wait_kind, self.lock_type,
          self.lock_mode, self.object_datid, self.encoding, self.charset, self.object, self.waits_for,
          self.waiter_userid, self.waiter_datid, self.waiter_application_name,
          self.waiter_statement.query_id_or_hash, self.waiter_statement.has_query_id, self.pid,
          self.prepared_xid, self.waiter_pid, self.statement.query_id_or_hash, self.statement.has_query_id);
    for (auto& hash : self.locking_statements) visit(hash);
    visit(self.is_complete);
  }
};

// The states that pg_stat_activity does not have.
constexpr std::string_view kPreparedState = "prepared";
constexpr std::string_view kDeadlockState = "deadlock";

// ---- Errors ----

// The errors that the advice or the metrics treat separately.
enum ErrorKind : uint32_t {
  kOtherError = 0,
  kDeadlockError = 1,
  kLockTimeoutError = 2,
  kStatementTimeoutError = 3,
  kServerFullError = 4,       // a connection was refused because of max_connections or the reserved slots
  kConnectionLimitError = 5,  // a connection was refused because of the limit of its role or database
  kRecoveryConflictError = 6,
  kLockTableFullError = 7,
  kServerFaultError = 8,  // the server lacks a resource, or has found an I/O error or corruption

  // idle_in_transaction_session_timeout or transaction_timeout has ended a session.
  kTransactionTimeoutError = 9,

  kPredicateLocksFullError = 10,
  kWraparoundError = 11,  // the server refuses to assign transaction ids or MultiXacts

  kErrorKindCount,
};

enum ErrorValue : size_t { kErrorCount, kLastErrorAt, kErrorValueCount };

struct ErrorGroup {
  static constexpr BlockType kBlockType = kErrorBlock;
  static constexpr size_t kSumCount = 1;
  static constexpr size_t kValueCount = kErrorValueCount;

  uint32_t userid;  // zero for a client that has not logged in
  uint32_t datid;
  uint32_t kind;  // an ErrorKind
  std::string_view sqlstate;
  std::string_view message;  // the untranslated format string
  std::string_view datname;
  std::string_view usename;
  std::string_view application_name;
  StatementRef statement;
  uint32_t is_complete;  // zero in a shortened group

  static constexpr MemberCounts kMembersAfterShortening{8, 5};

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.userid, self.datid, self.kind, self.sqlstate, self.message, self.datname, self.usename,
          self.application_name, self.statement.query_id_or_hash, self.statement.has_query_id,
          self.is_complete);
  }
};

// ---- Client connections ----

enum ClientValue : size_t {
  // These are the sampled times that the group's connections spent in each state.
  kClientActiveMs,
  kClientIdleMs,
  kClientIdleInTransactionMs,

  // These are about the sessions that have ended.
  kEndedSessions,
  kEndedSessionTransactions,
  kEndedSessionsWithoutCount,  // their transactions were not counted
  kConnectAndExitMicros,

  kMostConnections,  // the only maximum: the connections that were open at the end of a second
  kClientValueCount,
};

struct ClientGroup {
  static constexpr BlockType kBlockType = kClientBlock;
  static constexpr size_t kSumCount = kMostConnections;
  static constexpr size_t kValueCount = kClientValueCount;

  uint32_t userid;
  std::string_view datname;
  std::string_view usename;
  std::string_view application_name;
  uint32_t has_application_name;  // zero if shortening has removed the name
  std::string_view client_host;

  static constexpr MemberCounts kMembersAfterShortening{5, 3};

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.userid, self.datname, self.usename, self.application_name, self.has_application_name,
          self.client_host);
  }
};

// ---- Diagnoses ----

// The settings that determine how many locks fit into the fast-path slots and into the shared lock table.
struct LockSettings {
  uint32_t size_index;            // each fast-path array has 2^size_index groups of 16 slots
  uint32_t slots_follow_setting;  // max_locks_per_transaction sets the number of slots, as from PostgreSQL 18
  uint32_t max_locks;             // max_locks_per_transaction
  uint32_t max_lock_holders;      // the shared lock table has room for max_locks times this many locks
  uint32_t fast_path_arrays;      // the number of PGPROCs, including those of prepared transactions
  uint32_t table_bytes_per_lock;  // the shared memory that the table takes for each lock of its capacity
};

// One cause of a statement's overflows or failures. board/diagnoses.h describes most members, and the values.
struct DiagnosisGroup {
  static constexpr BlockType kBlockType = kDiagnosisBlock;
  static constexpr size_t kSumCount = 4;
  static constexpr size_t kValueCount = 13;

  uint32_t session_user;
  uint32_t datid;
  uint32_t userid;
  StatementRef statement;
  uint32_t cause;
  uint32_t lock_user;
  uint32_t root;
  std::string_view root_name;
  uint32_t view;
  uint32_t is_foreign_key_check;
  uint32_t written_table;
  std::string_view function;
  Bytes conditions;  // the bytes of a Conditions struct's list, without the zeros at its end
  uint32_t are_conditions_complete;

  // These two are set only for a statement that found the shared lock table full.
  uint64_t locks_when_full;
  std::string_view lock_holders;  // a list such as "pid 7 (application etl, role ann) held 900"

  LockSettings settings;
  uint32_t is_complete;  // zero in a shortened group

  static constexpr MemberCounts kMembersAfterShortening{2, 1};

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.session_user, self.datid, self.userid, self.statement.query_id_or_hash,
          self.statement.has_query_id, self.cause, self.lock_user, self.root, self.root_name, self.view,
          self.is_foreign_key_check, self.written_table, self.function, self.conditions,
          self.are_conditions_complete, self.locks_when_full, self.lock_holders, self.settings.size_index,
          self.settings.slots_follow_setting, self.settings.max_locks, self.settings.max_lock_holders,
          self.settings.fast_path_arrays, self.settings.table_bytes_per_lock, self.is_complete);
  }
};

// ---- Counters of the whole server ----

enum ServerCounter : uint32_t {
  // The sum is the number of sampled seconds. The index is 1 if errors were counted in those seconds, and the
  // maximum is the number of connections that ordinary roles may use.
  kSampledSeconds = 1,

  kOverflowRequests = 2,
  kStrongConflictRequests = 3,
  kIneligibleRequests = 4,       // the index is a LockType
  kTransactionsNeedingSize = 5,  // the index is a size of the fast-path array
  kUnattributedOverflows = 6,

  // The sum is the sampled time for which commits waited for a synchronous standby, and the maximum is the
  // longest such wait. The index is 1 if fewer standbys were connected than the setting requires.
  kStandbyWaitMs = 7,

  // These two have only a sum.
  kCreatedMultiXacts = 8,
  kCreatedMultiXactMembers = 9,

  // These have only a maximum, and are not stored in every second.
  kOldestXidAge = 10,
  kOldestMultiXactAge = 11,
  kTotalPrivateBytes = 12,
  kMaxPredicateLocks = 13,  // max_pred_locks_per_transaction, in a second in which that was too low
};

// Whether the counter is made from the cumulative counts of lock requests on the board.
inline bool is_lock_counter(uint32_t counter) {
  return counter >= kOverflowRequests && counter <= kUnattributedOverflows;
}

enum CounterSeriesValue : size_t { kCounterSum, kCounterMaximum, kCounterValueCount };

struct CounterGroup {
  static constexpr BlockType kBlockType = kCounterBlock;
  static constexpr size_t kSumCount = 1;
  static constexpr size_t kValueCount = kCounterValueCount;

  uint32_t counter;  // a ServerCounter; these groups belong to no role
  uint32_t index;

  // These two are set only for kStandbyWaitMs.
  std::string_view standbys;  // the connected standbys that had not confirmed, or else all connected ones
  std::string_view setting;   // synchronous_standby_names

  static constexpr MemberCounts kMembersAfterShortening{2, 2};

  template <class Self, class Visit>
  static void visit_members(Self& self, Visit visit) {
    visit(self.counter, self.index, self.standbys, self.setting);
  }
};

}  // namespace fastpaths
