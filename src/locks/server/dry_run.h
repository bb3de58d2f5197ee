// Plans or runs a user's query, for the functions that tell what it locks.
#pragma once

#include "locks/server/lock_tap.h"

namespace fastpaths {

// Inside SPI. `caller` is the function that errors name.
class DryRun {
 public:
  // Raises an error unless lock requests are being counted, and no other trial is under way.
  DryRun(const char* caller, const char* query, bool execute);

  // The listeners to requests and plans are taken off when this goes, whichever way that comes about.
  MemoryContext memory() const { return memory_; }

  // Each call starts from the text.
  void analyze();

  // The statement's plans, which last as long as SPI. None for a utility statement that is to be run.
  const List* plan();
  void run();

  // The weak locks that it has taken since the last analyze(), and those of them that were held before.
  struct Taken {
    Vector<WeakLock> locks;
    size_t held_already;
  };
  Taken taken() const;

  // Runs it, and returns the most that it had taken at once: a write lets go of its indexes as it ends.
  struct Most {
    Vector<WeakLock> locks;  // without sequences
    bool is_complete;        // otherwise a caught error has released some unseen
  };
  Most run_to_peak();

  void finish();

 private:
  const char* caller_;
  const char* query_;
  bool execute_;
  MemoryContext memory_;
  SPIPlanPtr prepared_ = nullptr;
  Vector<WeakLock> held_before_;
};

}  // namespace fastpaths
