// Defines the basic types of the board (our shared memory segment), and its records about single processes:
// their titles, counters, identities, waits and exits. The part of the board that belongs to one PGPROC is
// its "backend entry".
//
// These rules apply to the records in every header of this folder:
// - A change to a record changes the board's layout, so it needs a higher kLayoutVersion in board.h.
// - The pg_fastps program does not trust the board's contents. A record therefore contains no pointer, bool
//   or enum, since not every bit pattern is valid for those. Flags and enum values are stored as integers.
// - Zero or an empty text means "not known", unless a comment says otherwise.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>

#include "board/fast_path_sizes.h"
#include "board/fixed_text.h"
#include "platform/platform.h"

namespace fastpaths {

// Stands for "not known" in a member for which zero is a valid value.
constexpr int64_t kUnknown = -1;

// ---- Time ----

// Microseconds since 2000-01-01 UTC, like the server's TimestampTz.
using Timestamp = int64_t;
constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kUnixSecondsAtTimestampZero = 946'684'800;

// Rounds to the nearest microsecond. A negative duration, such as kUnknown, gives zero.
inline uint64_t nanos_to_micros(int64_t nanos) { return nanos > 0 ? (nanos + 500) / 1000 : 0; }

// Microseconds on the monotonic clock, which is not affected when the system clock is set.
inline int64_t monotonic_now() { return platform::monotonic_nanos() / 1000; }

// Readers ignore what a background worker has copied to the board once the copy is older than this many
// microseconds.
constexpr int64_t kStaleAfter = 3 * kMicrosPerSecond;

// Whether `written_at` is within kStaleAfter of `now`. A time far in the future is stale too, because it was
// taken before the system clock was set back.
inline bool is_fresh(Timestamp written_at, Timestamp now) {
  return written_at > now - kStaleAfter && written_at < now + kStaleAfter;
}

// ---- Names and titles ----

using Name = FixedText<64>;     // as long as the server's NameData
using Charset = FixedText<16>;  // iconv's name for a server encoding; empty if iconv has no such encoding

// The changing part of a process title: a command tag, or one of the five texts below.
using Activity = FixedText<32>;

constexpr std::string_view kIdle = "idle";
constexpr std::string_view kIdleInTransaction = "idle in transaction";
constexpr std::string_view kIdleInAbortedTransaction = "idle in transaction (aborted)";
constexpr std::string_view kActive = "active";  // a statement whose command tag is not known

// The server's title for a FunctionCall protocol message. It has nothing to do with fast-path locks.
constexpr std::string_view kFunctionCallActivity = "<FASTPATH>";

// The backend type of a process that serves a client, as in pg_stat_activity.
constexpr std::string_view kClientBackend = "client backend";

// The backend type of the process that replays WAL.
constexpr std::string_view kStartupProcess = "startup";

// One process title, as ps shows it. Each client backend keeps its latest titles in a ring on the board. Only
// the changing part is stored here, and a reader builds the rest from the BackendIdentity.
struct Title {
  uint64_t seq;  // the title's sequence number in its ring, from 1
  Timestamp since;
  uint64_t query_id;
  Activity activity;  // an empty activity marks the moment at which pg_fastpaths.track_titles was turned off
};

// A process such as the checkpointer writes no titles to the board. So the collector, our sampling background
// worker, copies its title from the operating system. The copy is for use after a crash, and for a reader
// that cannot see the process, for example from another container.
struct CachedTitle {
  int32_t pid;
  uint32_t proc_number;  // kNoProcNumber (see titles/processes.h) if the process has no PGPROC
  FixedText<248> title;
};

// ---- Counters ----

// The types of heavyweight lock, with the numbers of the server's LockTagType.
enum LockType : uint32_t {
  kRelationLock,
  kExtendLock,
  kFrozenIdLock,
  kPageLock,
  kTupleLock,
  kTransactionLock,
  kVirtualTransactionLock,
  kSpeculativeTokenLock,
  kObjectLock,
  kUserLock,
  kAdvisoryLock,
  kApplyTransactionLock,
  kLockTypeCount,  // the number of types
};

// The indexes of the counters in a backend entry.
enum Counter : size_t {
  // Each weak relation lock request has one of these three outcomes.
  kFastPathGrants,   // the lock was granted on the fast path
  kOverflows,        // no fast-path slot was free, so the request went to the shared lock table
  kStrongConflicts,  // a slot was free, but a strong lock kept the request off the fast path

  kPinSpills,      // buffer pins that moved from the backend's small array to its PrivateRefCount hash table
  kDroppedSpikes,  // Spike records that were lost because the backend's SpikeQueue was full
  kConnects,       // client connections that reached their first ReadyForQuery
  kConnectMicros,  // the time that those connections took to get there

  // Transactions that the server started by itself, for example to process cache invalidations.
  kTransactionsWithoutStatement,

  // The first of one counter for each LockType. They count requests that are not eligible for the fast path.
  kIneligibleRequestsByType,

  // The first of kFastPathSizeCount + 1 counters, one for each size of the fast-path array (16 slots, 32, 64
  // and so on). Every transaction is counted under the smallest size at which it would not overflow, or in
  // the extra last counter if it would overflow at every size.
  kTransactionsBySlotsNeeded = kIneligibleRequestsByType + size_t{kLockTypeCount},

  kCounterCount = kTransactionsBySlotsNeeded + kFastPathSizeCount + 1,  // the number of counters
};

// A value for each Counter.
struct Counts : std::array<uint64_t, kCounterCount> {
  // All weak relation lock requests.
  uint64_t requests() const {
    return (*this)[kFastPathGrants] + (*this)[kOverflows] + (*this)[kStrongConflicts];
  }

  // All transactions: those that fit into the smallest fast-path array, and those that would overflow it.
  uint64_t transactions() const {
    return (*this)[kTransactionsBySlotsNeeded] + overflowed_transactions(/*size_index=*/0);
  }

  // The transactions that would overflow a fast-path array of slots_at_size(size_index) slots.
  uint64_t overflowed_transactions(uint32_t size_index) const {
    uint64_t sum = 0;
    for (size_t i = kTransactionsBySlotsNeeded + size_index + 1; i < kCounterCount; ++i) sum += (*this)[i];
    return sum;
  }
};

// ---- Processes and their statements ----

// Describes the process that occupies a backend entry. The titles and counters of an entry are not cleared
// for the next process, so this record also says where the titles and counts of the present process begin.
struct BackendIdentity {
  int32_t pid;  // zero while the entry is free
  uint32_t datid;
  uint32_t userid;           // the role that logged in, as in pg_stat_activity.usesysid
  uint32_t encoding;         // the database's encoding, as a pg_enc
  uint64_t first_title_seq;  // titles with a lower sequence number belong to earlier processes
  Name backend_type;
  Name datname;
  Name usename;
  Name application_name;
  Charset charset;             // the database's encoding, as iconv names it
  FixedText<96> process_name;  // the name in the title, such as "walsender"; empty for a client backend
  FixedText<272> client;       // "host(port)" or "[local]"; empty if the process has no client
  Counts counts_at_attach;     // the entry's counters at the time when this process took the entry
};

// A statement may have failed because of a wrong quote, which makes one of its values look like SQL.
enum StatementFailure : uint64_t {
  kNotFailed,
  kFailed,
  kFailedOnUnknownColumn,  // the name of the column may be a value in double quotes, or without quotes
};

// Says which statement of a client's query string is running, or ran last. A backend publishes the position
// only after the string has been parsed, so text with a syntax error is never split into statements.
struct StatementPosition {
  // The value of `index` for the Bind and Execute messages, which run a single statement. Index 0 would not
  // always be right for them: the query string of a statement from the SQL command PREPARE can contain other
  // statements too.
  static constexpr uint64_t kOnlyStatement = UINT64_MAX;

  Timestamp message_start_time;  // as in pg_stat_activity.query_start; zero while track_activities is off
  uint64_t index;                // the first statement has index 0
  uint64_t failure;              // a StatementFailure
};

// Stored with the copy of a backend's query string, to say which process the copy belongs to.
struct CurrentQueryHeader {
  int64_t pid;
  Timestamp start;  // pg_stat_activity.query_start, or zero if it is not known
};

// A spike is a statement that took unusually many locks, as defined by pg_fastpaths.spike_min_locks.
struct Spike {
  uint64_t seq;        // the spike's sequence number in the ring of recent spikes
  Timestamp ended_at;  // when the statement ended
  int32_t pid;
  uint32_t datid;
  uint64_t query_id;
  uint64_t requests;   // the statement's weak relation lock requests
  uint64_t overflows;  // the requests that found no free fast-path slot
  uint64_t userid;     // the role that logged in
};

// ---- Waits ----

// The ways in which other processes can block a process.
enum WaitKind : uint32_t {
  kNoWait,        // the process is not blocked, although it may have a wait event
  kLockWait,      // the process, or another member of its parallel group, is queued for a heavyweight lock
  kPinWait,       // the process needs a cleanup lock on a buffer that others have pinned
  kRecoveryWait,  // WAL replay conflicts with the snapshots of queries on a standby
};

// What a process is waiting for, as read from its PGPROC.
struct Wait {
  int32_t pid;    // zero if the PGPROC is not in use
  uint32_t kind;  // a WaitKind

  // The sequence number of the process's newest title when the wait was read. In the collector's copy on the
  // board, this is zero unless ends_with_title().
  uint64_t title_seq;

  // When the process became blocked. The server records that only for a heavyweight lock. For the other
  // kinds, this is when the collector first saw the wait.
  Timestamp since;

  FixedText<16> event_type;    // as in pg_stat_activity.wait_event_type
  Name event;                  // as in pg_stat_activity.wait_event
  FixedText<32> title_suffix;  // what the server appends to the process title, such as "waiting"

  // Whether the wait is part of a single statement, so that a newer title proves that the wait is over.
  bool ends_with_title() const { return kind != kNoWait || !title_suffix.empty(); }
};

// A statement, wait or idle transaction counts as long after this many microseconds, and is then stored in
// the activity history as an Episode.
constexpr int64_t kLongWaitTime = kMicrosPerSecond;

// A wait that seems to start in the future counts as long, because it began before the clock was set back.
inline bool is_long_wait(const Wait& wait, Timestamp now) {
  return wait.kind != kNoWait && wait.since != 0 && std::abs(now - wait.since) >= kLongWaitTime;
}

// ---- Exits and crashes ----

// The exit of one process, and the time that each phase took. This is a row of pg_fast_exits.
struct Exit {
  uint64_t seq;  // the exit's sequence number in the ring of recent exits
  Timestamp exited_at;
  Timestamp started_at;  // when the process started
  int32_t pid;
  int32_t exit_code;
  uint64_t userid;
  int64_t spilled_pins;      // entries in the PrivateRefCount hash table when the exit began, or kUnknown
  int64_t pin_release_ns;    // releasing the pins and other resources of an open transaction
  int64_t cleanup_ns;        // the rest of the abort, dropping temporary tables and flushing statistics
  int64_t detach_ns;         // leaving shared memory
  int64_t unmap_ns;          // unmapping the buffer pool, or kUnknown
  int64_t mapped_bytes;      // the shared memory that the process had touched, or kUnknown
  int64_t page_table_bytes;  // the size of the process's page tables, or kUnknown
  Name backend_type;
  Name datname;
  Name usename;

  int64_t total_ns() const {
    return pin_release_ns + cleanup_ns + detach_ns + std::max<int64_t>(unmap_ns, 0);
  }
};

// The process whose death made the postmaster terminate all other processes.
struct CrashedProcess {
  int64_t pid;
  Timestamp died_at;
  FixedText<256> message;  // what the postmaster logged about the death
};

}  // namespace fastpaths
