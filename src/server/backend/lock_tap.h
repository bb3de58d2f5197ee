// The lock tap: sees every lock request and release of this process, through the callbacks of its private
// LOCALLOCK table, and counts what became of each weak one. docs/architecture.md explains how.
//
// The callbacks run inside the lock manager, so they never allocate, lock or ereport.
#pragma once

#include "server/backend/attach.h"

namespace fastpaths {

enum class TapMode {
  kOut,
  kNoticing,  // only tells the titles of a statement's first lock
  kCounting,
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

// Told of every request and its outcome, under the rules for callbacks.
using RequestListener = void (*)(const LOCALLOCKTAG&, Counter);

struct LockTap {
  RequestListener listener;
  LOCALLOCK* pending;  // a request whose outcome will be in this entry by the time of the next event
  StatementLocks statement;
  int32_t held_before;  // by earlier statements of the transaction
  LOCKMODE plain_mode;  // AccessShareLock while the transaction has asked for no other, then NoLock
  TapMode mode;
};

[[gnu::visibility("hidden")]] extern LockTap tap;

// Finds the table. Idempotent.
void attach_lock_tap();

// Takes a real lock, and checks that the tap sees it. If not, it stays out of every process from now on.
void prove_lock_tap();

void switch_lock_tap(TapMode mode);

// Until called with null. After the end of the transaction it may miss some.
void listen_to_requests(RequestListener listener);

void settle_pending_request();

// Counts the last request. Call only where no request can be under way.
inline void settle_locks() {
  if (tap.pending != nullptr) settle_pending_request();
}

inline void start_next_statement() {
  tap.held_before += tap.statement.added;
  tap.statement = {};
}

// For the commit, abort or prepare event, which comes before the locks are released.
void count_transaction(bool aborted);

inline bool lock_tap_works() { return board.shared().lock_tap_failed == 0; }

}  // namespace fastpaths
