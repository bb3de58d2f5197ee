// Implements the lock tap: our callbacks in the backend's LOCALLOCK hash table, which observe each lock
// request and release. This file also installs the callbacks, and tests that they work.
#include "locks/server/lock_tap.h"

#include "extension/core/globals.h"
#include "pg/private_table.h"

namespace fastpaths {
namespace {

PrivateTable local_lock_table;
TapMode tap_mode;

// ---- The callbacks ----
//
// These run inside the lock manager, so they must not allocate memory, wait or raise an error. They take no
// lock either, with one exception: when the shared lock table is full, exhaustion.cpp counts its entries
// under LWLocks that it acquires conditionally.

// Replaces the table's key-copy function. Dynahash copies a key only when it inserts an entry.
[[gnu::hot]] void* copy_key_and_count(void* destination, const void* key, size_t /*size*/) {
  auto* lock = static_cast<LOCALLOCK*>(destination);
  memcpy(&lock->tag, key, sizeof lock->tag);
  backend.on_lock_inserted(*lock);
  return destination;
}

// Replaces the table's key-comparison function. Like memcmp(), it returns zero for equal keys.
[[gnu::hot]] int compare_keys_and_count(const void* stored_key, const void* search_key, size_t /*size*/) {
  // The key is the first member of its entry.
  const auto& lock = *static_cast<const LOCALLOCK*>(stored_key);

  // Only RemoveLocalLock() searches for an entry with a pointer to the entry's own key.
  if (stored_key == search_key) {
    backend.locks().on_removed(lock);
    return 0;
  }
  if (memcmp(stored_key, search_key, sizeof lock.tag) != 0) return 1;
  backend.on_lock_found(lock);
  return 0;
}

// The key-copy function of TapMode::kTitlesOnly. It counts nothing, and only notes that a statement is
// running, which the tracking of process titles needs to know.
void* copy_key_and_note_activity(void* destination, const void* key, size_t size) {
  backend.statements().note_activity();
  return memcpy(destination, key, size);
}

HashCopyFunc key_copy_function(TapMode mode) {
  if (mode == TapMode::kOff) return standard_callbacks().keycopy;
  // With debug_break_tap the tap misses every request, which the self-test must detect.
  if (mode == TapMode::kTitlesOnly || settings.debug_break_tap) return copy_key_and_note_activity;
  return copy_key_and_count;
}

// ---- The self-test ----

// Turns the tap off in this process and in every process that starts later. Only the first process to fail
// writes to the log.
void disable_lock_tap(const char* reason) {
  set_lock_tap_mode(TapMode::kOff);
  local_lock_table = {};
  const bool has_failed_before = board.global_state().lock_tap_failed.exchange(1) != 0;
  if (has_failed_before) return;
  ereport(
      LOG_SERVER_ONLY,
      errmsg("pg_fastpaths lock tap failed its self-test, so the lock counters will be NULL: %s", reason));
}

// Takes and releases a lock. Returns what went wrong, or null if the tap saw the request and the release.
[[gnu::cold, gnu::flatten]] const char* test_tap_with_real_lock() {
  constexpr Oid kUnusedRelid = 7;  // no relation has this OID
  const RequestCounter<PostgresServer>& requests = backend.locks().requests();
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, kUnusedRelid);

  LOCALLOCK* lock = nullptr;
  // If the server refuses the lock, all that can be checked is that the tap has counted the request.
  if (!try_lock(tag, AccessShareLock, &lock))
    return requests.statement().requests == 1 ? nullptr : "a refused request went unseen";
  const bool saw_request = lock != nullptr && requests.is_pending(lock);
  const bool is_fast_path_lock = saw_request && lock->proclock == nullptr;
  const bool found_slot = saw_request && requests.has_slot(kUnusedRelid);
  LockRelease(&tag, AccessShareLock, /*sessionLock=*/false);

  if (!saw_request) return "a request went unseen";
  if (found_slot != is_fast_path_lock) return "the fast-path array is not laid out as expected";
  if (requests.statement().requests != 1 || requests.statement().added != 0) return "a release went unseen";
  return nullptr;
}

}  // namespace

[[gnu::cold]] void attach_lock_tap() {
  if (local_lock_table.table != nullptr || !board.lock_tap_works()) return;
  local_lock_table = find_private_table("LOCALLOCK hash", sizeof(LOCALLOCKTAG));
  if (local_lock_table.table == nullptr) disable_lock_tap("the table of local locks is not as expected");
}

[[gnu::cold, gnu::flatten]] void self_test_lock_tap() {
  if (local_lock_table.table == nullptr) return;
  set_lock_tap_mode(TapMode::kCounting);
  const char* fault = backend.locks().run_self_test(test_tap_with_real_lock);
  if (fault != nullptr) disable_lock_tap(fault);
}

[[gnu::cold, gnu::flatten]] void set_lock_tap_mode(TapMode mode) {
  if (local_lock_table.table == nullptr || mode == tap_mode) return;
  backend.locks().stop_counting();
  tap_mode = mode;
  *local_lock_table.keycopy = key_copy_function(mode);
  if (mode == TapMode::kCounting) {
    *local_lock_table.match = compare_keys_and_count;
    backend.locks().start_counting({fast_path_bits(), MyProc->fpRelId, fast_path_groups()});
  } else {
    *local_lock_table.match = standard_callbacks().match;
  }
}

Vector<WeakLock> held_weak_locks() {
  Vector<WeakLock> held;
  HASH_SEQ_STATUS scan;
  hash_seq_init(&scan, local_lock_table.table);
  while (const auto* lock = static_cast<const LOCALLOCK*>(hash_seq_search(&scan))) {
    if (RequestCounter<PostgresServer>::is_weak(*lock) && PostgresServer::is_granted(*lock))
      held.push_back({PostgresServer::relid(*lock), PostgresServer::mode(*lock), lock->nLocks});
  }
  held.sort(std::less<>());
  return held;
}

}  // namespace fastpaths
