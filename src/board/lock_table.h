// What the board knows of the server's shared lock table.
#pragma once

#include "board/records.h"
#include "lockfree/seqlock.h"
#include "lockfree/tally.h"

namespace fastpaths {

// By the server's numbers, and spelled as in pg_locks.
constexpr std::array<std::string_view, kLockTypes> kLockTypeNames{
    "relation",   "extend",    "frozenid", "page",     "tuple",    "transactionid",
    "virtualxid", "spectoken", "object",   "userlock", "advisory", "applytransaction"};

inline uint64_t shared_requests(const Counts& counts, size_t type) {
  return counts[kOtherRequests + type] +
         (type == kRelationLock ? counts[kOverflows] + counts[kStrongConflicts] : 0);
}

// It is two tables, and that of holders is meant to have two entries for each of the other.
constexpr uint64_t entries_used(uint64_t objects, uint64_t holds) {
  return std::max(objects, (holds + 1) / 2);
}

struct LockHolder {
  int32_t pid;  // zero for a prepared transaction
  uint32_t userid;
  uint64_t locks;  // zero if this one is unused
};

// Who had entries in the table when it was full.
struct LockTableUsage {
  Timestamp at;
  uint64_t objects;
  uint64_t holds;
  std::array<LockHolder, 3> holders;  // the largest first
};

struct Exhaustion {
  Timestamp at;
  uint64_t query_id;
  uint64_t session_user;
};

struct LockTablePeak {
  uint64_t used;
  Timestamp at;
};

struct LockTableState {
  // Whatever is older than `reset` counts for nothing.
  void note_use(uint64_t now_used, Timestamp now, Timestamp reset) {
    if (const LockTablePeak known = peak.get(); known.at < reset || now_used > known.used)
      peak.try_store({now_used, now});
  }

  // Written by the collector.
  AtomicValue<uint32_t> cannot_be_read;
  AtomicValue<uint64_t> used;
  AtomicValue<Timestamp> used_at;

  // And by processes that find no room.
  Seqlock<LockTablePeak> peak;
  TaggedCounter exhaustions;
  std::atomic<Timestamp> usage_count_started_at;
  Seqlock<LockTableUsage> last_usage;
  Seqlock<LockTableUsage> last_usage_by_others;  // taken by one that held few itself
  Seqlock<Exhaustion> last_exhaustion;
};

}  // namespace fastpaths
