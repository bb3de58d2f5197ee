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
  holder.userid = proc.roleId;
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

// This repeats the server's own calculation of the size of its shared memory.
uint64_t estimate_lock_memory(uint64_t max_locks_per_transaction, bool includes_fast_path_arrays) {
  const auto max_locks = static_cast<long>(max_locks_per_transaction * max_lock_holders());
  const uint64_t estimated_bytes = hash_estimate_size(max_locks, sizeof(LOCK)) +
                                   hash_estimate_size(kProcLocksPerLock * max_locks, sizeof(PROCLOCK));
  const uint64_t lock_table_bytes = estimated_bytes * kLockMemoryPercent / 100;
  if (!includes_fast_path_arrays) return lock_table_bytes;

  // A group of fast-path slots has one word of lock bits, and an OID for each slot.
  constexpr uint64_t kBytesPerGroup = sizeof(uint64) + kSlotsPerGroup * sizeof(Oid);
  const uint64_t slots_per_proc = slots_at_size(size_index_for_setting(max_locks_per_transaction));
  const uint64_t bytes_per_proc = slots_per_proc / kSlotsPerGroup * kBytesPerGroup;
  return lock_table_bytes + bytes_per_proc * (proc_count() + max_prepared_xacts);
}

}  // namespace fastpaths
