// See local_locks.h.
#include "locks/server/lock_tap.h"

#include "extension/core/globals.h"
#include "locks/server/tap_callbacks.h"
#include "pg/lock_hash.h"
#include "pg/private_table.h"

namespace fastpaths {
namespace {

PrivateTable locks;
TapMode tap_mode;

[[gnu::hot]] uint32 hash_key(const void* key, Size /*size*/) {
  const auto* tag = static_cast<const LOCALLOCKTAG*>(key);
  std::array<uint64_t, 2> halves{};
  static_assert(sizeof halves == sizeof tag->lock);
  memcpy(halves.data(), &tag->lock, sizeof halves);
  return hash_lock(halves[0], halves[1], tag->mode);
}

void stay_out(const char* why) {
  switch_lock_tap(TapMode::kOut);
  locks = {};
  if (board.shared().lock_tap_failed.exchange(1) == 0)
    ereport(LOG_SERVER_ONLY,
            errmsg("pg_fastpaths lock tap failed its self-test, so the lock counters will be NULL: %s", why));
}

// Returns what went wrong, or null.
const char* test_with_real_lock() {
  constexpr Oid kNoRelation = 7;
  const StatementLocks& counted = backend.locks().statement();
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, kNoRelation);
  LOCALLOCK* entry = nullptr;
  if (!try_lock(tag, AccessShareLock, &entry))
    return counted.requests == 1 ? nullptr : "a refused request went unseen";

  const bool seen = entry != nullptr && backend.locks().is_pending(entry);
  const bool slot_agrees = seen && backend.locks().has_slot(kNoRelation) == (entry->proclock == nullptr);
  LockRelease(&tag, AccessShareLock, false);
  if (!seen) return "a request went unseen";
  if (!slot_agrees) return "the fast-path array is not laid out as expected";
  if (counted.requests != 1 || counted.added != 0) return "a release went unseen";
  return nullptr;
}

}  // namespace

void attach_lock_tap() {
  if (locks.table != nullptr || !board.lock_tap_works()) return;
  locks = find_private_table("LOCALLOCK hash", sizeof(LOCALLOCKTAG));
  if (locks.table == nullptr) return stay_out("the table of local locks is not as expected");
  // Entries that are there already would not be found again. This hash stays whatever becomes of the tap.
  if (*locks.hash == standard_callbacks().hash && hash_get_num_entries(locks.table) == 0)
    *locks.hash = hash_key;
}

void prove_lock_tap() {
  if (locks.table == nullptr) return;
  switch_lock_tap(TapMode::kCounting);
  if (const char* fault = backend.without_counting(test_with_real_lock)) stay_out(fault);
}

void switch_lock_tap(TapMode mode) {
  if (locks.table == nullptr || mode == tap_mode) return;
  backend.stop_counting();
  tap_mode = mode;
  const bool counting = mode == TapMode::kCounting;
  *locks.match = counting ? on_match : standard_callbacks().match;
  *locks.keycopy = counting && !settings.debug_break_tap ? on_new_entry
                   : mode == TapMode::kOut               ? standard_callbacks().keycopy
                                                         : only_notice;
  if (counting) backend.start_counting({fast_path_bits(), MyProc->fpRelId, fast_path_groups()});
}

Vector<WeakLock> held_weak_locks() {
  Vector<WeakLock> held;
  HASH_SEQ_STATUS scan;
  hash_seq_init(&scan, locks.table);
  while (const auto* entry = static_cast<const LOCALLOCK*>(hash_seq_search(&scan)))
    if (RequestCounter<Postgres>::is_weak(*entry) && Postgres::is_granted(*entry))
      held.push_back({Postgres::relid(*entry), Postgres::mode(*entry), entry->nLocks});
  held.sort(std::less<>());
  return held;
}

}  // namespace fastpaths
