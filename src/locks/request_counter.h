// The account of one backend's weak locks on relations: what became of each request, and what is held.
//
// It is told of the entries of the backend's private lock table as they are made, found and removed. A
// request's outcome is not known when it is made, so it stays *pending* until the next event, by when its
// entry shows it. An entry is only a handle here. `Locks` says what is in it:
//
//   Entry, kHasGroups     the entry's type; whether the slots come in groups, as from PostgreSQL 18 on
//   relid, mode, type, is_own_relation, is_granted, is_in_shared_table     of an entry
//   has_reached_shared_table   likewise, also if it has left it again
//   last_wait_start       changes with every wait for a lock
#pragma once

#include <cassert>
#include <utility>

#include "board/records.h"
#include "extension/core/path.h"
#include "lockfree/tally.h"
#include "locks/slot_simulation.h"
#include "locks/used_slot_count.h"

namespace fastpaths {

// The weak modes, by the server's numbers.
constexpr int kAccessShare = 1;
constexpr int kRowExclusive = 3;

struct SettledRequest {
  uint32_t relid;
  int mode;
  Counter outcome;  // kFastpath, kOverflows or kStrongConflicts
};

// The weak locks of the current statement.
struct StatementLocks {
  uint64_t requests;
  uint64_t overflows;
  int32_t added;  // held now, less those that were held before it began
  int32_t peak_added;
  bool step_reported;  // Parse or Bind has had something to report
  int32_t peak_held;   // by the whole transaction; known only for a statement that overflowed
};

template <class Locks>
class RequestCounter {
 public:
  using Entry = typename Locks::Entry;

  void attach(AtomicValue<uint64_t>* counters, uint32_t level) {
    counters_ = own_counters_ = counters;
    level_ = level;
  }

  // Perhaps in the midst of a transaction, of whose locks nothing is known.
  void start(const SlotArray& slots) {
    assert(!has_pending());
    is_counting_ = true;
    shadow_.start(slots);
    only_mode_ = kMixed;
    leftover_ = {};
    last_found_ = nullptr;
  }

  void stop() {
    assert(!has_pending());
    is_counting_ = false;
  }

  // ---- The entries ----

  // Whether a new entry is a request that the fast path can take.
  bool is_usual(const Entry& entry) const {
    return Locks::mode(entry) == only_mode_ && Locks::is_own_relation(entry);
  }

  static bool is_weak(const Entry& entry) {
    return Locks::mode(entry) <= kRowExclusive && Locks::is_own_relation(entry);
  }

  template <Path P>
  [[gnu::always_inline]] void requested(const Entry& entry) {
    assert(!has_pending() && (P == Path::kFast ? is_usual(entry) : is_weak(entry)));
    pending_ = &entry;
    if (P == Path::kFast || Locks::mode(entry) == only_mode_) return;
    only_mode_ = kMixed;
    // Now, since a strong locker may move locks out before it is settled.
    pending_had_slot_ = shadow_.has_slot(Locks::relid(entry));
  }

  void requested_other(const Entry& entry) {
    counters_[kOtherRequests + std::min<size_t>(Locks::type(entry), kLockTypes - 1)].increment();
  }

  // A release looks its entry up before it removes it. A refused request is removed without that.
  void found_granted(const Entry& entry) { last_found_ = &entry; }

  // A cancelled wait leaves its entry behind. Finding that is a request only if something comes of it.
  void found_ungranted(const Entry& entry) {
    last_found_ = nullptr;
    if (!is_weak(entry)) return;
    leftover_ = {&entry, Locks::last_wait_start()};
    requested<Path::kSlow>(entry);
  }

  // The transaction is over. After PREPARE TRANSACTION its locks are in the shared table, and the server does
  // not recount its slots.
  void removed_granted(const Entry& entry) {
    if (!Locks::is_in_shared_table(entry)) shadow_.recount(Locks::relid(entry));
  }

  // Before any pending request is settled. If that is this entry's, it was a request, and has been refused.
  void removing_ungranted(const Entry& entry) {
    if (&entry == leftover_.entry) leftover_.entry = nullptr;
  }

  void removed_ungranted(const Entry& entry) {
    assert(!has_pending());
    if (&entry != last_found_ || !is_weak(entry)) return;
    last_found_ = nullptr;
    --statement_.added;
    shadow_.recount(Locks::relid(entry));
    model_.release(Locks::relid(entry));
  }

  // Counts the pending request, which must not be under way. The slow path calls tell(SettledRequest).
  template <Path P, class Tell>
  [[gnu::always_inline]] bool settle(Tell tell) {
    assert(has_pending());
    const Entry& entry = *pending_;
    if (Locks::is_granted(entry) && !Locks::is_in_shared_table(entry))
      return settle_with_slot<P>(entry, tell);
    if (P == Path::kFast) return false;
    settle_without_slot(entry, tell);
    return true;
  }

  // A fast path for a granted overflow in a transaction of one mode. It does call tell(SettledRequest).
  template <class Tell>
  [[gnu::always_inline]] bool settle_usual_overflow(Tell tell) {
    assert(has_pending());
    const Entry& entry = *pending_;
    const uint32_t relid = Locks::relid(entry);
    if (!Locks::is_granted(entry) || !Locks::is_in_shared_table(entry) || only_mode_ == kMixed ||
        !shadow_.is_known_full(relid) || !model_.request<Path::kFast>(relid, true, false))
      return false;
    count_held();
    count_overflow(entry, tell);
    return true;
  }

  // For the rest of the transaction, so that every request is told.
  void keep_to_slow_path() {
    assert(!has_pending());
    only_mode_ = kMixed;
  }

  // ---- Statements and transactions ----

  void peak_noted() {
    statement_.peak_held = std::max(statement_.peak_held, held_before_ + statement_.peak_added);
  }
  void step_reported() { statement_.step_reported = true; }

  // The client has parsed one statement, which had these locks, and gone on with another.
  void step_abandoned(const StatementLocks& step) {
    assert(step.requests <= statement_.requests && step.overflows <= statement_.overflows);
    statement_.requests -= step.requests;
    statement_.overflows -= step.overflows;
    statement_.peak_added = std::max(0, statement_.peak_added - step.added);
    statement_.step_reported = false;
  }

  void statement_ended() {
    assert(!has_pending());
    held_before_ += statement_.added;
    statement_ = {};
  }

  // At the commit, abort or prepare event, which comes before the locks are released.
  void transaction_ended(bool aborted) {
    assert(!has_pending());
    if (aborted) counters_ = own_counters_;  // the error may have cut a trial short
    // Overflows that were counted before we were stopped still have their transaction.
    if (is_counting_ || transaction_overflowed_) counters_[kTransactionsBySize + level_needed()].increment();
    model_.clear();
    only_mode_ = kAccessShare;
    transaction_overflowed_ = false;
    held_before_ = statement_.added = 0;
  }

  // The requests in between are counted nowhere but in statement(), which starts afresh and is then put back.
  void begin_self_test() {
    counters_ = trial_counters_.data();
    before_trial_ = std::exchange(statement_, {});
  }
  void end_self_test() {
    counters_ = own_counters_;
    statement_ = before_trial_;
  }

  // ---- What is so ----

  bool is_counting() const { return is_counting_; }
  bool has_pending() const { return pending_ != nullptr; }
  bool is_pending(const Entry* entry) const { return has_pending() && pending_ == entry; }

  // Of an ungranted entry that is being removed. One that was refused, cancelled or released has got as far
  // as the shared table, unless it had a slot; and then it is not pending.
  bool found_no_room(const Entry& entry) const {
    return !Locks::has_reached_shared_table(entry) && (!is_weak(entry) || is_pending(&entry));
  }

  bool has_slot(uint32_t relid) const { return shadow_.has_slot(relid); }
  bool transaction_overflowed() const { return transaction_overflowed_; }
  const StatementLocks& statement() const { return statement_; }

  // By earlier statements of the transaction.
  int32_t held_before() const { return held_before_; }

 private:
  static constexpr int kMixed = 0;

  template <Path P, class Tell>
  [[gnu::always_inline]] bool settle_with_slot(const Entry& entry, Tell tell) {
    const uint32_t relid = Locks::relid(entry);
    const bool mixed = only_mode_ == kMixed;
    if ((P == Path::kFast && mixed) || !model_.request<P>(relid, true, mixed)) return false;
    count(kFastpath);
    count_held();
    if (!mixed || !pending_had_slot_) shadow_.take_slot(relid);
    if (P == Path::kSlow) tell(SettledRequest{relid, Locks::mode(entry), kFastpath});
    return true;
  }

  // The request went to the shared table, where it was granted, refused or cancelled.
  template <class Tell>
  [[gnu::always_inline]] void settle_without_slot(const Entry& entry, Tell tell) {
    const uint32_t relid = Locks::relid(entry);
    const bool granted = Locks::is_granted(entry);
    if (granted) {
      count_held();
    } else if (&entry == leftover_.entry && leftover_.last_wait == Locks::last_wait_start()) {
      pending_ = nullptr;
      return;
    } else {
      last_found_ = nullptr;
    }
    if (!shadow_.is_full(relid)) {
      model_.request<Path::kSlow>(relid, false, true);
      count(kStrongConflicts);
      return tell(SettledRequest{relid, Locks::mode(entry), kStrongConflicts});
    }
    model_.request<Path::kSlow>(relid, granted, only_mode_ == kMixed);
    count_overflow(entry, tell);
  }

  template <class Tell>
  [[gnu::always_inline]] void count_overflow(const Entry& entry, Tell tell) {
    count(kOverflows);
    ++statement_.overflows;
    transaction_overflowed_ = true;
    tell(SettledRequest{Locks::relid(entry), Locks::mode(entry), kOverflows});
  }

  void count(Counter outcome) {
    pending_ = nullptr;
    counters_[outcome].increment();
    ++statement_.requests;
  }

  void count_held() { statement_.peak_added = std::max(statement_.peak_added, ++statement_.added); }

  // At this server's own level we know better than the model, which sees no locks being moved out. Where the
  // server overflowed with slots to spare, its count was stale, and would have been at any size.
  uint32_t level_needed() const {
    if (!transaction_overflowed_) return std::min(model_.level(), level_);
    return model_.level() > level_ ? model_.level() : kFastPathSizes;
  }

  const Entry* pending_ = nullptr;
  const Entry* last_found_ = nullptr;
  AtomicValue<uint64_t>* counters_ = nullptr;
  StatementLocks statement_{};
  int32_t held_before_ = 0;

  // While a transaction takes only one mode, a relation that it asks for cannot have a slot already.
  int only_mode_ = kMixed;
  uint32_t level_ = 0;
  bool pending_had_slot_ = false;  // only if the modes are mixed
  bool transaction_overflowed_ = false;
  bool is_counting_ = false;

  UsedSlotCount<Locks::kHasGroups> shadow_;
  SlotSimulation model_;

  struct Leftover {
    const Entry* entry;
    Timestamp last_wait;
  } leftover_{};

  AtomicValue<uint64_t>* own_counters_ = nullptr;
  std::array<AtomicValue<uint64_t>, kCounters> trial_counters_{};
  StatementLocks before_trial_{};
};

}  // namespace fastpaths
