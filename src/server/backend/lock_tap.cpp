// See lock_tap.h.
#include "server/backend/lock_tap.h"

#include "model/lock_hash.h"
#include "model/overflow_log.h"
#include "model/slot_shadow.h"
#include "server/backend/statements.h"
#include "server/pg/private_table.h"
#include "server/preload/settings.h"

namespace fastpaths {

LockTap tap;

namespace {

PrivateTable locks;
Gauge<uint64_t>* counters;
SlotShadow shadow;
SlotModel model;

bool transaction_overflowed;

// About tap.pending. Decided at the request: by the time it is settled, a strong locker may have moved locks
// out.
bool pending_has_slot;

// A cancelled wait leaves its entry behind, ungranted. Finding one is a request only if something comes of
// it.
struct Leftover {
  LOCALLOCK* entry;
  TimestampTz last_wait;
} leftover;

// LockRelease looks a held entry up before it removes it. A refused request is removed without that.
const LOCALLOCK* last_found_held;

Oid relid_of(const LOCALLOCK* entry) { return entry->tag.lock.locktag_field2; }

bool is_own_relation(const LOCKTAG& tag) {
  return tag.locktag_type == LOCKTAG_RELATION && tag.locktag_field1 != InvalidOid &&
         tag.locktag_field1 == MyDatabaseId;
}

bool is_weak(const LOCALLOCKTAG& tag) {
  return tag.mode < ShareUpdateExclusiveLock && is_own_relation(tag.lock);
}

// While a transaction takes only one mode, a relation that it asks for cannot have a slot already.
bool may_hold_other_mode() { return tap.plain_mode == NoLock; }

// Every wait for a lock starts the deadlock timer.
TimestampTz last_wait_start() { return get_timeout_start_time(DEADLOCK_TIMEOUT); }

void count_held() { tap.statement.peak_added = std::max(tap.statement.peak_added, ++tap.statement.added); }

[[gnu::always_inline]] inline void begin_request(LOCALLOCK* entry) {
  tap.pending = entry;
  if (entry->tag.mode != tap.plain_mode) tap.plain_mode = NoLock;
  pending_has_slot = may_hold_other_mode() && shadow.has_slot(relid_of(entry));
}

bool got_slot(const LOCALLOCK* entry) { return entry->proclock == nullptr && entry->nLocks != 0; }

void count_request(Counter outcome) {
  counters[outcome].increment();
  ++tap.statement.requests;
}

Counter settle_fast_request(Oid relid) {
  count_held();
  if (!may_hold_other_mode() || !pending_has_slot) shadow.take_slot(relid);
  model.request(relid, true, may_hold_other_mode());
  return kFastpath;
}

// The request went to the shared table, where it was granted, refused or cancelled.
Counter settle_slow_request(Oid relid, bool granted) {
  if (granted)
    count_held();
  else
    last_found_held = nullptr;
  const bool overflowed = shadow.is_full(relid);
  model.request(relid, overflowed && granted, may_hold_other_mode());
  return overflowed ? kOverflows : kStrongConflicts;
}

[[gnu::noinline]] void settle_any() {
  const LOCALLOCK* entry = std::exchange(tap.pending, nullptr);
  const bool granted = entry->nLocks > 0;
  if (!granted && entry == leftover.entry && leftover.last_wait == last_wait_start()) return;
  const Oid relid = relid_of(entry);
  const Counter outcome = got_slot(entry) ? settle_fast_request(relid) : settle_slow_request(relid, granted);
  count_request(outcome);
  if (unlikely(tap.listener != nullptr)) tap.listener(entry->tag, outcome);
  if (outcome != kOverflows) return;
  ++tap.statement.overflows;
  transaction_overflowed = true;
  log_overflow(relid, entry->tag.mode);
}

// Settles the commonest request, without a call. False if that is not all there is to do.
[[gnu::always_inline]] inline bool settle_if_plain() {
  const LOCALLOCK* entry = tap.pending;
  if (entry == nullptr) return true;
  const Oid relid = relid_of(entry);
  if (!got_slot(entry) || may_hold_other_mode() || !model.try_plain_request(relid)) return false;
  tap.pending = nullptr;
  count_request(kFastpath);
  count_held();
  shadow.take_slot(relid);
  return true;
}

// An entry without a count is removed by LockRelease, by a refused request, or as a leftover.
[[gnu::noinline]] int on_removal_of_unheld(const LOCALLOCK* entry) {
  // Only a request can be under way when its own entry goes: the transaction's end has settled any look-up.
  if (entry == leftover.entry) leftover.entry = nullptr;
  settle_locks();
  if (entry != last_found_held || !is_weak(entry->tag)) return 0;
  last_found_held = nullptr;
  --tap.statement.added;
  shadow.recount(relid_of(entry));
  model.release(relid_of(entry));
  return 0;
}

[[gnu::noinline]] int on_leftover_found(LOCALLOCK* entry) {
  settle_locks();
  if (awaiting_statement) notice_statement();
  last_found_held = nullptr;
  if (!is_weak(entry->tag)) return 0;
  leftover = {entry, last_wait_start()};
  begin_request(entry);
  return 0;
}

[[gnu::noinline]] int settle_and_match() {
  settle_any();
  return 0;
}

[[gnu::noinline]] void* notice_and_return(void* entry) {
  notice_statement();
  return entry;
}

[[gnu::noinline]] void* on_any_new_entry(LOCALLOCK* entry) {
  if (tap.pending != nullptr) settle_any();
  if (is_weak(entry->tag)) {
    if (unlikely(backend.owner.datid == InvalidOid)) publish_database();  // the login may yet be refused
    begin_request(entry);
  }
  return awaiting_statement ? notice_and_return(entry) : entry;
}

// ---- The three callbacks. Each leaves all but its commonest case to a tail call, and so needs no stack
// frame. ----

// Dynahash copies a key only into a new entry, so this is a request.
void* on_new_entry(void* destination, const void* key, Size /*size*/) {
  auto* entry = static_cast<LOCALLOCK*>(destination);
  memcpy(&entry->tag, key, sizeof entry->tag);
  if (entry->tag.mode != tap.plain_mode || !is_own_relation(entry->tag.lock) || !settle_if_plain())
    return on_any_new_entry(entry);
  tap.pending = entry;
  return awaiting_statement ? notice_and_return(entry) : entry;
}

int on_match(const void* stored, const void* wanted, Size /*size*/) {
  auto* entry = static_cast<LOCALLOCK*>(const_cast<void*>(stored));
  // RemoveLocalLock looks an entry up by the entry's own key.
  if (stored == wanted) {
    if (entry->nLocks == 0) return on_removal_of_unheld(entry);
    // The transaction is over. Without a place in the shared table this was a fast-path lock.
    if (entry->proclock == nullptr) shadow.recount(relid_of(entry));
    return 0;
  }
  if (memcmp(stored, wanted, sizeof entry->tag) != 0) return 1;
  if (unlikely(entry->nLocks == 0)) return on_leftover_found(entry);
  last_found_held = entry;
  return settle_if_plain() ? 0 : settle_and_match();
}

uint32 hash_key(const void* key, Size /*size*/) {
  const auto* tag = static_cast<const LOCALLOCKTAG*>(key);
  std::array<uint64_t, 2> halves{};
  static_assert(sizeof halves == sizeof tag->lock);
  memcpy(halves.data(), &tag->lock, sizeof halves);
  return hash_lock(halves[0], halves[1], tag->mode);
}

void* only_notice(void* destination, const void* key, Size size) {
  if (awaiting_statement) notice_statement();
  return memcpy(destination, key, size);
}

// ---- Going in and staying out ----

void forget_transaction() {
  model.clear();
  tap.plain_mode = AccessShareLock;
  transaction_overflowed = false;
  tap.held_before = tap.statement.added = 0;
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
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, kNoRelation);
  LOCALLOCK* entry = nullptr;
  if (!try_lock(tag, AccessShareLock, &entry))
    return tap.statement.requests == 1 ? nullptr : "a refused request went unseen";

  const bool seen = entry != nullptr && tap.pending == entry;
  const bool slot_agrees = seen && shadow.has_slot(kNoRelation) == (entry->proclock == nullptr);
  LockRelease(&tag, AccessShareLock, false);
  if (!seen) return "a request went unseen";
  if (!slot_agrees) return "the fast-path array is not laid out as expected";
  if (tap.statement.requests != 1 || tap.statement.added != 0) return "a release went unseen";
  return nullptr;
}

}  // namespace

void attach_lock_tap() {
  if (locks.table != nullptr || !lock_tap_works()) return;
  locks = find_private_table("LOCALLOCK hash", sizeof(LOCALLOCKTAG));
  if (locks.table == nullptr) return stay_out("the table of local locks is not as expected");
  counters = backend.slot->counters.data();
  // Entries that are there already would not be found again. This hash stays whatever becomes of the tap.
  if (*locks.hash == tag_hash && hash_get_num_entries(locks.table) == 0) *locks.hash = hash_key;
}

void prove_lock_tap() {
  if (locks.table == nullptr) return;
  switch_lock_tap(TapMode::kCounting);
  settle_locks();

  // The test's own lock is not to be counted.
  static std::array<Gauge<uint64_t>, kCounters> scratch;
  Gauge<uint64_t>* const real_counters = std::exchange(counters, scratch.data());
  const StatementLocks real_statement = std::exchange(tap.statement, {});
  const char* fault = test_with_real_lock();
  settle_locks();
  counters = real_counters;
  tap.statement = real_statement;

  if (fault != nullptr) return stay_out(fault);
  apply_settings();
}

void switch_lock_tap(TapMode mode) {
  if (locks.table == nullptr || mode == tap.mode) return;
  settle_locks();
  tap.mode = mode;
  const bool counting = mode == TapMode::kCounting;
  *locks.match = counting ? on_match : memcmp;
  *locks.keycopy = counting && !settings.debug_break_tap ? on_new_entry
                   : mode == TapMode::kOut               ? memcpy
                                                         : only_notice;
  if (!counting) return;
  shadow.start();
  tap.plain_mode = NoLock;  // who knows what the transaction holds
  leftover = {};
  last_found_held = nullptr;
}

void settle_pending_request() {
  if (!settle_if_plain()) settle_any();
}

void listen_to_requests(RequestListener listener) {
  settle_locks();
  tap.listener = listener;
  tap.plain_mode = NoLock;  // the callbacks' shortcut tells no listener
}

void count_transaction(bool aborted) {
  // Overflows that were counted before the tap was switched off still have their transaction.
  if (tap.mode != TapMode::kCounting && !transaction_overflowed) return forget_transaction();
  settle_locks();
  if (aborted) counters = backend.slot->counters.data();  // the error may have cut the self-test short
  // At this server's own level we know better than the model, which sees no locks being moved out. Where the
  // server overflowed with slots to spare, its count was stale, and would have been at any size.
  uint32_t level = model.level();
  if (unlikely(transaction_overflowed || level != 0)) {
    drain_overflow_log();  // while we still know what the transaction held
    const bool predicted = level > board.level();
    if (transaction_overflowed != predicted) level = transaction_overflowed ? kLevels : board.level();
  }
  counters[kTransactionsAtLevel + level].increment();
  forget_transaction();
}

}  // namespace fastpaths
