// See shared_lock_table.h.
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

constexpr int kLockAttempts = 200;

// The server keeps its own handles private. This one serves only to count.
HTAB* attach_table(const char* name, long size, Size key_size, Size entry_size) {
  HASHCTL shape{};
  shape.keysize = key_size;
  shape.entrysize = entry_size;
  shape.num_partitions = NUM_LOCK_PARTITIONS;
  return attach_shared_table(name, size, &shape, HASH_ELEM | HASH_BLOBS | HASH_PARTITION);
}

template <class Read>
void read_unless_busy(LWLock* lock, Read read) {
  for (int attempt = 0; attempt < kLockAttempts; ++attempt) {
    if (!LWLockConditionalAcquire(lock, LW_SHARED)) continue;
    read();
    return LWLockRelease(lock);
  }
}

// Returns how many entries it has, and counts in `objects` those of which it is the first holder.
uint64_t count_holds(const PGPROC& proc, uint64_t& objects, uint64_t& advisory) {
  uint64_t holds = 0;
  for (int partition = 0; partition < NUM_LOCK_PARTITIONS; ++partition) {
    const auto& list = proc.myProcLocks[partition];
    if (first_link(list) == nullptr || first_link(list) == as_link(list)) continue;
    read_unless_busy(LockHashPartitionLockByIndex(partition), [&] {
      for_each_linked<PROCLOCK>(list, offsetof(PROCLOCK, procLink), [&](const PROCLOCK& claim) {
        ++holds;
        advisory += claim.tag.myLock->tag.locktag_type == LOCKTAG_ADVISORY ? 1 : 0;
        objects += first_link(claim.tag.myLock->procLocks) == &claim.lockLink ? 1 : 0;
      });
    });
  }
  return holds;
}

}  // namespace

uint64_t lock_table_used() {
  static HTAB* objects;
  static HTAB* holds;
  const long size = static_cast<long>(max_locks_per_xact) * lock_table_shares();
  if (objects == nullptr) objects = attach_table("LOCK hash", size, sizeof(LOCKTAG), sizeof(LOCK));
  if (holds == nullptr)
    holds = attach_table("PROCLOCK hash", 2 * size, sizeof(PROCLOCKTAG), sizeof(PROCLOCK));
  return entries_used(hash_get_num_entries(objects), hash_get_num_entries(holds));
}

OwnHolds count_own_holds() {
  uint64_t objects = 0;
  OwnHolds own{};
  own.all = count_holds(*MyProc, objects, own.advisory);
  return own;
}

LockTableUsage count_lock_table_usage() {
  LockTableUsage census{};
  uint64_t advisory = 0;
  const auto count = [&](const PGPROC& proc) {
    LockHolder holder{proc.pid, proc.roleId, count_holds(proc, census.objects, advisory)};
    census.holds += holder.locks;
    for (LockHolder& larger : census.holders)
      if (holder.locks > larger.locks) std::swap(holder, larger);
  };
  std::for_each_n(ProcGlobal->allProcs, proc_count(), count);
  // Without that lock one of these may be wiped for its next transaction.
  read_unless_busy(TwoPhaseStateLock, [&] { std::for_each_n(PreparedXactProcs, max_prepared_xacts, count); });
  return census;
}

// As the server reckons it.
uint64_t lock_memory(uint64_t setting, bool slots_follow_setting) {
  const auto size = static_cast<long>(setting * lock_table_shares());
  const uint64_t tables =
      hash_estimate_size(size, sizeof(LOCK)) + hash_estimate_size(2 * size, sizeof(PROCLOCK));
  const uint64_t groups =
      slots_follow_setting ? slots_at_size(size_index_for_setting(setting)) / kSlotsPerGroup : 0;
  return tables * kLockMemoryPercent / 100 +
         groups * (sizeof(uint64) + kSlotsPerGroup * sizeof(Oid)) * (proc_count() + max_prepared_xacts);
}

}  // namespace fastpaths
