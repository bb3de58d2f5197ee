// Counts the entries of the shared lock table, either from the totals that its two hash tables keep, or by
// walking each process's lists of PROCLOCKs.
#include "pg/shared_lock_table.h"

namespace fastpaths {
namespace {

// The server sizes the PROCLOCK table on this assumption.
constexpr long kProcLocksPerLock = 2;

// Returns a handle for the LOCK or PROCLOCK hash table, because the server's own handles are private to
// lock.c. The result may be used only to count the entries.
HTAB* attach_lock_hash(const char* name, long max_entries, Size key_size, Size entry_size) {
  HASHCTL control{};
  control.keysize = key_size;
  control.entrysize = entry_size;
  control.num_partitions = NUM_LOCK_PARTITIONS;
  return attach_shared_hash(name, max_entries, &control, HASH_ELEM | HASH_BLOBS | HASH_PARTITION);
}

// Tries repeatedly to acquire the LWLock in shared mode, without ever sleeping.
bool try_acquire_shared(LWLock* lock) {
  constexpr int kMaxAttempts = 200;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    if (LWLockConditionalAcquire(lock, LW_SHARED)) return true;
  }
  return false;
}

// The PROCLOCKs of one process.
struct ProcLockCounts {
  uint64_t total;
  uint64_t advisory;

  // The PROCLOCKs that come first in their LOCK's list. Each LOCK has exactly one such PROCLOCK, so the sum
  // over all processes is the number of LOCKs.
  uint64_t first_of_lock;
};

ProcLockCounts count_proclocks(const PGPROC& proc) {
  ProcLockCounts counts{};
  for (int partition = 0; partition < NUM_LOCK_PARTITIONS; ++partition) {
    // Most lists are empty, and are skipped without taking the LWLock. A list that has never been initialized
    // has null links.
    const auto& list = proc.myProcLocks[partition];
    const bool is_empty = first_link(list) == nullptr || first_link(list) == head_link(list);
    if (is_empty) continue;

    LWLock* partition_lock = LockHashPartitionLockByIndex(partition);
    if (!try_acquire_shared(partition_lock)) continue;
    for_each_proclock(proc, partition, [&](const PROCLOCK& proclock) {
      const LOCK* lock = proclock.tag.myLock;
      ++counts.total;
      if (lock->tag.locktag_type == LOCKTAG_ADVISORY) ++counts.advisory;
      if (first_link(lock->procLocks) == &proclock.lockLink) ++counts.first_of_lock;
    });
    LWLockRelease(partition_lock);
  }
  return counts;
}

void add_process_to_usage(const PGPROC& proc, LockTableUsage& usage) {
  LockHolder holder{};
  holder.pid = proc.pid;
  holder.proc_number = proc_number_of(&proc);
  const ProcLockCounts counts = count_proclocks(proc);
  holder.locks = counts.total;
  usage.proclock_entries += counts.total;
  usage.lock_entries += counts.first_of_lock;

  // usage.holders lists the processes with the most locks, in descending order. The swaps insert this process
  // at its place, shift the later elements down, and drop the last.
  for (LockHolder& listed : usage.holders) {
    if (holder.locks > listed.locks) std::swap(holder, listed);
  }
}

}  // namespace

uint64_t count_used_lock_entries() {
  static HTAB* lock_hash;
  static HTAB* proclock_hash;
  const long max_locks = static_cast<long>(max_locks_per_xact) * max_lock_holders();
  const long max_proclocks = kProcLocksPerLock * max_locks;
  if (lock_hash == nullptr)
    lock_hash = attach_lock_hash("LOCK hash", max_locks, sizeof(LOCKTAG), sizeof(LOCK));
  if (proclock_hash == nullptr)
    proclock_hash = attach_lock_hash("PROCLOCK hash", max_proclocks, sizeof(PROCLOCKTAG), sizeof(PROCLOCK));
  return lock_table_entries_used(hash_get_num_entries(lock_hash), hash_get_num_entries(proclock_hash));
}

OwnProcLockCounts count_own_proclocks() {
  const ProcLockCounts counts = count_proclocks(*MyProc);
  return {counts.total, counts.advisory};
}

LockTableUsage count_lock_table_usage() {
  LockTableUsage usage{};
  for (uint32_t proc_number = 0; proc_number < proc_count(); ++proc_number)
    add_process_to_usage(ProcGlobal->allProcs[proc_number], usage);

  // Without TwoPhaseStateLock, one of these PGPROCs could be zeroed for reuse while we read it.
  if (try_acquire_shared(TwoPhaseStateLock)) {
    for (int i = 0; i < max_prepared_xacts; ++i) add_process_to_usage(PreparedXactProcs[i], usage);
    LWLockRelease(TwoPhaseStateLock);
  }
  return usage;
}

LockSettings read_lock_settings() {
  // This repeats the server's own calculation of the size of its shared memory, for a typical raised setting.
  constexpr long kExampleSetting = 1024;
  const long locks = kExampleSetting * max_lock_holders();
  const uint64_t table_bytes = hash_estimate_size(locks, sizeof(LOCK)) +
                               hash_estimate_size(kProcLocksPerLock * locks, sizeof(PROCLOCK));

  LockSettings lock_settings{};
  lock_settings.size_index = __builtin_ctz(fast_path_groups());  // the base-2 logarithm of a power of two
  lock_settings.slots_follow_setting = kFastPathSizeDependsOnSetting ? 1 : 0;
  lock_settings.max_locks = max_locks_per_xact;
  lock_settings.max_lock_holders = max_lock_holders();
  lock_settings.fast_path_arrays = proc_count() + max_prepared_xacts;
  lock_settings.table_bytes_per_lock = (table_bytes * kLockMemoryPercent / 100 + locks / 2) / locks;
  return lock_settings;
}

}  // namespace fastpaths
