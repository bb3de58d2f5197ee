// The lock tap, by which a backend observes its own lock requests and releases.
//
// Every request and release goes through the backend's private LOCALLOCK hash table. Dynahash calls that
// table's key-copy and key-comparison functions through pointers, and the tap replaces those two pointers.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

enum class TapMode {
  kOff,         // the server's own functions are in place
  kTitlesOnly,  // the tap counts nothing; it only tells the StatementTracker that a statement is running
  kCounting,
};

// Finds the LOCALLOCK table. A second call does nothing.
void attach_lock_tap();

// Takes a real lock, and checks that the tap sees it. If the check fails, the tap is turned off in this
// process and in every process that starts later. The tap may be left in kCounting, so the caller must set
// the mode afterwards.
void self_test_lock_tap();

void set_lock_tap_mode(TapMode mode);

struct WeakLock {
  Oid relid;
  LOCKMODE mode;
  int64_t times_held;  // LOCALLOCK.nLocks

  bool operator<(const WeakLock& other) const {
    return std::tie(relid, mode) < std::tie(other.relid, other.mode);
  }
};

// Returns the weak locks that this backend holds on relations of its database, sorted. The tap must be
// counting.
Vector<WeakLock> held_weak_locks();

}  // namespace fastpaths
