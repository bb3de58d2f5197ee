// Puts the lock tap into the backend's private lock table, proves it there, and takes it out.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

enum class TapMode {
  kOut,
  kNoticing,  // only tells the titles of a statement's first lock
  kCounting,
};

// Finds the table. Idempotent.
void attach_lock_tap();

// Takes a real lock, and checks that the tap sees it. If not, it stays out of every process from now on. It
// may leave the tap counting.
void prove_lock_tap();

void switch_lock_tap(TapMode mode);

struct WeakLock {
  Oid relid;
  LOCKMODE mode;
  int64_t times;  // that it has been taken, and not released

  bool operator<(const WeakLock& other) const {
    return std::tie(relid, mode) < std::tie(other.relid, other.mode);
  }
};

// Those that this backend holds on relations of its database, sorted. Only while the tap counts.
Vector<WeakLock> held_weak_locks();

}  // namespace fastpaths
