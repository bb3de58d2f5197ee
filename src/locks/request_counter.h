// Counts the outcome of each of this backend's weak relation lock requests. A request takes a fast-path slot,
// or overflows because its slots are full, or is kept off the fast path by another backend's strong lock.
//
// The only input is what happens in the backend's LOCALLOCK hash table: entries are inserted, found and
// removed. When an entry is inserted, the server has not yet decided the request. So the request stays
// "pending" until the next event, by which time the entry shows the outcome.
//
// The template parameter `Server` reads a LOCALLOCK, so that the unit tests can simulate the lock manager.
// The implementation for PostgreSQL is in extension/core/postgres_server.h.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "board/records.h"
#include "lockfree/atomic_counters.h"
#include "locks/slot_simulation.h"
#include "locks/used_slot_count.h"

namespace fastpaths {

// The weakest and the strongest of the three weak lock modes, with the server's numbers.
constexpr int kAccessShare = 1;
constexpr int kRowExclusive = 3;

struct CountedRequest {
  uint32_t relid;
  int mode;
  Counter outcome;  // kFastPathGrants, kOverflows or kStrongConflicts
};

// The weak locks of the current statement.
struct StatementLocks {
  uint64_t requests;
  uint64_t overflows;
  int32_t added;         // how many more locks the transaction holds now than when the statement started
  int32_t peak_added;    // the highest value that `added` has had
  int32_t peak_held;     // the most locks that the transaction has held; set only if the statement overflowed
  bool took_write_lock;  // the statement asked for a lock in a stronger mode than AccessShareLock
  bool was_partly_reported;  // the locks of its Parse or Bind have been added to the shared tables
};

template <class Server>
class RequestCounter {
 public:
  using LocalLock = typename Server::LocalLock;

  // `counters` are this backend's counters on the board (our shared memory segment). The server's real
  // fast-path array has 2^size_index groups of 16 slots.
  void attach(AtomicValue<uint64_t>* counters, uint32_t size_index) {
    board_counters_ = counters;
    counters_ = counters;
    server_size_index_ = size_index;
  }

  // Counting can start in the middle of a transaction, whose earlier locks are then unknown.
  void start(const FastPathFields& fields) {
    assert(!has_pending_request());
    is_counting_ = true;
    used_slots_.start(fields);
    has_only_access_share_locks_ = false;
    cancelled_wait_ = {};
    last_found_granted_ = nullptr;
  }

  void stop() {
    assert(!has_pending_request());
    is_counting_ = false;
  }

  // Whether the lock is eligible for the fast path.
  static bool is_weak(const LocalLock& lock) {
    return Server::mode(lock) <= kRowExclusive && Server::is_relation_of_own_database(lock);
  }

  // ---- Events in the LOCALLOCK table ----

  // A new entry is a new request.
  void on_inserted(const LocalLock& lock) {
    if (Server::mode(lock) != kAccessShare) statement_.took_write_lock = true;
    if (is_weak(lock)) {
      start_request(lock);
    } else {
      last_ineligible_request_ = &lock;
      const size_t lock_type = std::min<size_t>(Server::lock_type(lock), kLockTypeCount - 1);
      counters_[kIneligibleRequestsByType + lock_type].increment();
    }
  }

  // LockRelease() sets nLocks to zero before it removes an entry, so a release looks like a refused request.
  // But LockRelease() looks the entry up first, and a refusal does not. Remembering the lookup lets
  // on_ungranted_entry_removed() tell the two apart.
  void on_granted_entry_found(const LocalLock& lock) {
    last_found_granted_ = &lock;
    // A second write to one table finds the lock that the first has taken.
    if (Server::mode(lock) != kAccessShare && is_weak(lock)) statement_.took_write_lock = true;
  }

  // A cancelled lock wait leaves an ungranted entry behind. A later lookup of that entry may be a new
  // request, or only a check such as LockHeldByMe(). count_pending_request() decides which it was.
  void on_ungranted_entry_found(const LocalLock& lock) {
    last_found_granted_ = nullptr;
    if (!is_weak(lock)) {
      last_ineligible_request_ = &lock;
      return;
    }
    cancelled_wait_ = {&lock, Server::last_lock_wait_start()};
    start_request(lock);
  }

  // Only the end of a transaction removes granted entries. If the lock is a fast-path lock, the server then
  // recounts its used slots. PREPARE TRANSACTION has moved its locks to the shared lock table, so there is no
  // recount for them.
  void on_granted_entry_removed(const LocalLock& lock) {
    if (!Server::has_proclock(lock)) used_slots_.recount(Server::relid(lock));
  }

  // Called before the pending request is counted. If the entry of a cancelled wait is removed, the lookup
  // that found it was a real request, which the server has refused. Forgetting the entry makes
  // count_pending_request() count that request.
  void before_ungranted_entry_removed(const LocalLock& lock) {
    if (&lock == cancelled_wait_.lock) cancelled_wait_.lock = nullptr;
  }

  // Called after the pending request has been counted. The removal is either a release or a refusal.
  void on_ungranted_entry_removed(const LocalLock& lock) {
    assert(!has_pending_request());
    const bool is_release = &lock == last_found_granted_;
    if (!is_release || !is_weak(lock)) return;
    last_found_granted_ = nullptr;
    --statement_.added;
    used_slots_.recount(Server::relid(lock));
    size_finder_.release(Server::relid(lock));
  }

  // Whether an ungranted entry is being removed because the shared lock table is full. Such an entry belongs
  // to the request that is being made, and has never been linked to a shared LOCK.
  bool is_removed_for_lack_of_room(const LocalLock& lock) const {
    if (Server::has_shared_lock(lock)) return false;
    return is_weak(lock) ? is_pending(&lock) : &lock == last_ineligible_request_;
  }

  // An error can interrupt a request before it has reached the shared lock table, as when an
  // AccessExclusiveLock needs a transaction id and the server assigns no more. The entry is then removed much
  // later, which must not be taken for a full table.
  void on_error() { last_ineligible_request_ = nullptr; }

  // Counts the pending request, which the server must have finished granting or refusing. Returns nothing if
  // it turns out to have been a mere lookup of the entry of a cancelled wait.
  [[gnu::hot]] std::optional<CountedRequest> count_pending_request() {
    assert(has_pending_request());
    const LocalLock& lock = *std::exchange(pending_, nullptr);
    const uint32_t relid = Server::relid(lock);
    const bool is_granted = Server::is_granted(lock);
    if (is_granted) {
      ++statement_.added;
      statement_.peak_added = std::max(statement_.peak_added, statement_.added);
    } else {
      const bool has_waited_again = cancelled_wait_.wait_start != Server::last_lock_wait_start();
      if (&lock == cancelled_wait_.lock && !has_waited_again) return std::nullopt;
      last_found_granted_ = nullptr;
    }

    // A request that got no slot although its group had room was kept off the fast path by a strong lock.
    Counter outcome = kStrongConflicts;
    if (is_granted && !Server::has_proclock(lock)) {
      outcome = kFastPathGrants;
      if (!pending_had_slot_) used_slots_.count_new_slot(relid);
    } else if (used_slots_.is_group_full(relid)) {
      outcome = kOverflows;
      ++statement_.overflows;
      transaction_overflowed_ = true;
    }
    counters_[outcome].increment();
    ++statement_.requests;

    const bool would_take_slot = is_granted && outcome != kStrongConflicts;
    size_finder_.request(relid, would_take_slot, /*may_already_have_slot=*/!has_only_access_share_locks_);
    return CountedRequest{relid, Server::mode(lock), outcome};
  }

  // ---- Statements and transactions ----

  void update_peak_held() {
    statement_.peak_held = std::max(statement_.peak_held, held_before_statement_ + statement_.peak_added);
  }

  void mark_as_partly_reported() { statement_.was_partly_reported = true; }

  // The client has sent Parse for one statement and continued with a different one. This takes the locks of
  // the abandoned statement out of the current statement's counts.
  void subtract_abandoned_statement(const StatementLocks& abandoned) {
    assert(abandoned.requests <= statement_.requests && abandoned.overflows <= statement_.overflows);
    statement_.requests -= abandoned.requests;
    statement_.overflows -= abandoned.overflows;
    statement_.peak_added = std::max(0, statement_.peak_added - abandoned.added);
    statement_.was_partly_reported = false;
  }

  void end_statement() {
    assert(!has_pending_request());
    held_before_statement_ += statement_.added;
    statement_ = {};
  }

  // Called at the commit, abort or prepare event, which comes before the server releases the locks.
  void end_transaction(bool aborted) {
    assert(!has_pending_request());
    // An error during the self-test skips end_self_test().
    if (aborted) counters_ = board_counters_;
    if (aborted) on_error();
    // A transaction whose overflows were counted is counted too, even if counting has stopped since.
    if (is_counting_ || transaction_overflowed_)
      counters_[kTransactionsBySlotsNeeded + size_index_needed()].increment();
    size_finder_.clear();
    has_only_access_share_locks_ = true;
    transaction_overflowed_ = false;
    held_before_statement_ = 0;
    statement_.added = 0;
    statement_.took_write_lock = false;
  }

  // The self-test takes a real lock to check that we see it. The requests between these two calls show only
  // in statement(), which starts at zero and is restored afterwards.
  void begin_self_test() {
    counters_ = discarded_counters_.data();
    statement_before_self_test_ = std::exchange(statement_, {});
  }

  void end_self_test() {
    counters_ = board_counters_;
    statement_ = statement_before_self_test_;
  }

  // ---- The present state ----

  bool is_counting() const { return is_counting_; }
  bool has_pending_request() const { return pending_ != nullptr; }
  bool is_pending(const LocalLock* lock) const { return has_pending_request() && pending_ == lock; }
  bool has_slot(uint32_t relid) const { return used_slots_.has_slot(relid); }
  bool transaction_overflowed() const { return transaction_overflowed_; }
  const StatementLocks& statement() const { return statement_; }

  // The weak locks that earlier statements of this transaction have left behind.
  int32_t held_before_statement() const { return held_before_statement_; }

 private:
  // The ungranted entry that a cancelled lock wait has left behind, once it has been looked up again.
  struct CancelledWait {
    const LocalLock* lock;
    Timestamp wait_start;  // last_lock_wait_start() at that lookup; it changes if the backend waits again
  };

  void start_request(const LocalLock& lock) {
    assert(!has_pending_request());
    pending_ = &lock;
    if (Server::mode(lock) != kAccessShare) has_only_access_share_locks_ = false;
    // This must be checked now, because a strong locker can take the slot away before the request is counted.
    pending_had_slot_ = !has_only_access_share_locks_ && used_slots_.has_slot(Server::relid(lock));
  }

  // Returns the size index of the smallest fast-path array in which this transaction would not have
  // overflowed, or kFastPathSizeCount if no size would do. What really happened on this server overrules the
  // simulation, which does not see locks being moved to the shared lock table.
  uint32_t size_index_needed() const {
    const uint32_t simulated = size_finder_.size_index_needed();
    if (!transaction_overflowed_) return std::min(simulated, server_size_index_);
    if (simulated > server_size_index_) return simulated;
    // The server overflowed although it had free slots. Its count of used slots was stale, which a larger
    // array would not have prevented.
    return kFastPathSizeCount;
  }

  const LocalLock* pending_ = nullptr;
  const LocalLock* last_found_granted_ = nullptr;
  const LocalLock* last_ineligible_request_ = nullptr;
  AtomicValue<uint64_t>* counters_ = nullptr;  // board_counters_, or discarded_counters_ in the self-test
  StatementLocks statement_{};
  int32_t held_before_statement_ = 0;
  uint32_t server_size_index_ = 0;
  bool is_counting_ = false;
  bool transaction_overflowed_ = false;
  bool pending_had_slot_ = false;  // the pending request's relation already had a slot, for another lock mode

  // Each pair of a relation and a mode has its own LOCALLOCK. So while all weak locks of the transaction are
  // AccessShareLocks, a new request is for a relation that has no slot yet. That saves two searches of the
  // slots for each request of a read-only transaction.
  bool has_only_access_share_locks_ = false;

  CancelledWait cancelled_wait_{};
  UsedSlotCount used_slots_;
  AtomicValue<uint64_t>* board_counters_ = nullptr;
  std::array<AtomicValue<uint64_t>, kCounterCount> discarded_counters_{};
  StatementLocks statement_before_self_test_{};
  SlotSizeFinder size_finder_;  // comes last, because it is large and most of it is never touched
};

}  // namespace fastpaths
