// The plain records that the board holds. Changing one changes the layout: raise kLayoutVersion in board.h.
//
// pg_fastps reads these from a file that it does not trust, so they hold no pointer, bool or enum.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "board/fast_path_sizes.h"
#include "board/fixed_text.h"

namespace fastpaths {

// Microseconds since 2000-01-01 UTC, as the server keeps time. Zero is unknown.
using Timestamp = int64_t;
constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kUnixSecondsAtTimestampZero = 946'684'800;

using Name = FixedText<64>;
using Charset = FixedText<16>;   // an encoding, as iconv names it; empty if it has no name there
using Activity = FixedText<32>;  // fits the longest command tag

constexpr std::string_view kIdle = "idle";
constexpr std::string_view kIdleInTransaction = "idle in transaction";
constexpr std::string_view kAborted = "idle in transaction (aborted)";
constexpr std::string_view kActive = "active";
constexpr std::string_view kFunctionCall = "<FASTPATH>";
constexpr std::string_view kClientBackend = "client backend";

struct Title {
  uint64_t seq;
  Timestamp since;
  uint64_t query_id;
  Activity activity;  // empty from the moment that tracking was switched off
};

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
  kLockTypes,
};

enum Counter : size_t {
  kFastpath,
  kOverflows,
  kStrongConflicts,
  kPinSpills,
  kDroppedSpikes,
  kConnects,
  kConnectMicros,
  kTransactionsWithoutStatement,  // those without a statement, as for catching up on invalidations
  kOtherRequests,                 // the first of kLockTypes: those that the fast path is not for, by type
  // Last, since it is the first of kFastPathSizes + 1: transactions by the lowest level at which they do not
  // overflow.
  kTransactionsBySize = kOtherRequests + size_t{kLockTypes},
  kCounters = kTransactionsBySize + kFastPathSizes + 1,
};

struct Counts : std::array<uint64_t, kCounters> {
  uint64_t requests() const { return (*this)[kFastpath] + (*this)[kOverflows] + (*this)[kStrongConflicts]; }
  uint64_t transactions() const { return (*this)[kTransactionsBySize] + overflowed_transactions(0); }
  uint64_t overflowed_transactions(uint32_t level) const {
    uint64_t sum = 0;
    for (size_t i = kTransactionsBySize + level + 1; i < kCounters; ++i) sum += (*this)[i];
    return sum;
  }
};

// Who has a slot.
struct BackendIdentity {
  int32_t pid;  // zero while the slot is free
  uint32_t datid;
  uint32_t userid;
  uint32_t encoding;     // its database's
  uint64_t first_title;  // earlier entries of the ring are a previous owner's
  Name backend_type;
  Name datname;
  Name usename;
  Name application_name;
  Charset charset;
  FixedText<96> process_name;  // how the title begins; empty for a client backend
  FixedText<272> client;
  Counts counts_at_attach;
};

// How a process is held up by others.
enum WaitKind : uint32_t {
  kNoWait,
  kLockWait,  // it, or another member of its parallel group, is queued for a heavyweight lock
  kPinWait,
  kRecoveryWait,  // replay, by a snapshot
};

// What a process waits for, as read from its PGPROC.
struct Wait {
  int32_t pid;
  uint32_t kind;
  uint64_t title_seq;  // the ring's head at the time; in the mirror, only if ends_with_title()
  Timestamp since;     // with a kind; but for a lock, it is when the collector first saw it
  FixedText<16> event_type;
  Name event;
  FixedText<32> suffix;  // what the server appends to the title

  bool ends_with_title() const { return kind != kNoWait || !suffix.empty(); }
};

// What the collector mirrors counts as unknown once it is older than this.
constexpr int64_t kStaleAfter = 3 * kMicrosPerSecond;

inline bool is_fresh(Timestamp then, Timestamp now) {
  return then > now - kStaleAfter && then < now + kStaleAfter;
}

// Both the wait that is worth the blocker finder, and the time between two of its looks.
constexpr int64_t kLongWaitTime = kMicrosPerSecond;

// A wait that seems to begin in the future began before the clock was set back.
inline bool is_long_wait(const Wait& wait, Timestamp now) {
  return wait.kind != kNoWait && wait.since != 0 && std::abs(now - wait.since) >= kLongWaitTime;
}

// Which statement of a client's message runs, or ran last. It is published once the message has been parsed.
struct StatementPosition {
  // Bind and Execute have one statement. Their text can have several, if PREPARE made the statement.
  static constexpr uint64_t kOnlyStatement = UINT64_MAX;

  Timestamp message_start;  // as in pg_stat_activity.query_start; zero while track_activities is off
  uint64_t index;           // from 0
};

// Whose statement a slot's text is.
struct QueryHead {
  int64_t pid;
};

// A process that publishes no titles, as the collector last saw it: for after a crash, and for a reader that
// cannot see the process.
struct CachedTitle {
  int32_t pid;
  uint32_t proc_number;
  FixedText<248> title;
};

// The process whose death made the postmaster end all others.
struct CrashedProcess {
  int64_t pid;
  Timestamp at;
  FixedText<256> message;  // the postmaster's, from the log
};

struct Spike {
  uint64_t seq;
  Timestamp at;
  int32_t pid;
  uint32_t datid;
  uint64_t query_id;
  uint64_t locks;
  uint64_t overflows;
  uint64_t userid;
};

constexpr int64_t kUnknown = -1;

struct Exit {
  uint64_t seq;
  Timestamp exited_at;
  Timestamp started_at;
  int32_t pid;
  int32_t exit_code;
  uint64_t userid;
  int64_t spilled_pins;  // this and the following may be kUnknown
  int64_t pin_release_ns;
  int64_t cleanup_ns;
  int64_t detach_ns;
  int64_t unmap_ns;
  int64_t mapped_bytes;
  int64_t page_table_bytes;
  Name backend_type;
  Name datname;
  Name usename;

  int64_t total_ns() const {
    return pin_release_ns + cleanup_ns + detach_ns + std::max<int64_t>(unmap_ns, 0);
  }
};

}  // namespace fastpaths
