// Defines our statistics about the server's shared lock table: how full it is, and what happened when it was
// last exhausted. The table is "exhausted" when a lock request fails with "out of shared memory".
#pragma once

#include "board/records.h"
#include "lockfree/atomic_counters.h"
#include "lockfree/seqlock.h"

namespace fastpaths {

// The name of each LockType, as in pg_locks.locktype.
constexpr std::array<std::string_view, kLockTypeCount> kLockTypeNames{
    "relation",   "extend",    "frozenid", "page",     "tuple",    "transactionid",
    "virtualxid", "spectoken", "object",   "userlock", "advisory", "applytransaction"};

// How many requests for this LockType went to the shared lock table.
inline uint64_t shared_table_requests(const Counts& counts, size_t lock_type) {
  // Every request that is not eligible for the fast path goes to the shared lock table. So does a weak
  // relation lock that found no free slot (kOverflows), or that a strong lock kept off the fast path.
  uint64_t requests = counts[kIneligibleRequestsByType + lock_type];
  if (lock_type == kRelationLock) requests += counts[kOverflows] + counts[kStrongConflicts];
  return requests;
}

// How much of the table's nominal capacity is in use. The shared lock table consists of two hash tables, and
// the server sizes them for two PROCLOCK entries per LOCK entry. The result is the use of the fuller hash
// table, in units of LOCK entries.
constexpr uint64_t lock_table_entries_used(uint64_t lock_entries, uint64_t proclock_entries) {
  return std::max(lock_entries, (proclock_entries + 1) / 2);
}

// A process or prepared transaction that has entries in the shared lock table.
struct LockHolder {
  int32_t pid;  // zero for a prepared transaction
  uint32_t proc_number;
  uint64_t locks;  // its number of PROCLOCK entries; zero if this record is unused
  Name usename;
  Name application_name;
};

// The contents of the shared lock table, as counted by a backend that found the table exhausted.
struct LockTableUsage {
  Timestamp counted_at;
  uint64_t lock_entries;              // the number of LOCK entries
  uint64_t proclock_entries;          // the number of PROCLOCK entries
  std::array<LockHolder, 3> holders;  // the holders with the most entries, in descending order
};

// A statement that failed because the table was exhausted.
struct Exhaustion {
  Timestamp failed_at;
  uint64_t query_id;
  uint64_t session_user;  // the role that logged in, which decides who may see the query id
};

struct LockTablePeak {
  uint64_t used;  // a result of lock_table_entries_used()
  Timestamp reached_at;
};

struct LockTableState {
  // Raises the peak to `used_now`, a result of lock_table_entries_used(). A peak from before the last
  // statistics reset is replaced even by a lower value.
  void update_peak(uint64_t used_now, Timestamp now, Timestamp stats_reset) {
    const LockTablePeak old_peak = peak.get();
    if (old_peak.reached_at < stats_reset || used_now > old_peak.used) peak.try_store({used_now, now});
  }

  // ---- Written by the collector, our sampling background worker ----

  // Set while the collector measures the table. If the measurement raises an error, the flag stays set, and
  // the restarted collector does not try again.
  AtomicValue<uint32_t> has_unfinished_measurement;
  AtomicValue<uint64_t> used;          // the latest result of lock_table_entries_used()
  AtomicValue<Timestamp> measured_at;  // when `used` was measured

  // ---- Written by any process that has measured the table ----

  Seqlock<LockTablePeak> peak;

  // ---- Written by backends that find the table exhausted ----

  TaggedCounter exhaustions;  // since the last statistics reset

  // When a backend last began to count a LockTableUsage. Many backends fail at once, and they check this
  // timestamp so that only one of them does the count.
  std::atomic<Timestamp> usage_count_started_at;
  Seqlock<LockTableUsage> last_usage;

  // The usage at the last failure for which other backends were to blame, because they held more than half of
  // the entries.
  Seqlock<LockTableUsage> last_usage_by_others;

  Seqlock<Exhaustion> last_exhaustion;
};

}  // namespace fastpaths
