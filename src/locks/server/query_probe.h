// Plans a user's query through SPI, and optionally executes it, so that pg_fast_explain() and pg_fast_check()
// can tell which locks it takes. An executed query is not rolled back.
#pragma once

#include "locks/server/lock_tap.h"

namespace fastpaths {

// The caller must be connected to SPI. It calls analyze(), then any of the other functions, and finish() at
// the end.
class QueryProbe {
 public:
  struct PeakLocks {
    Vector<WeakLock> locks;  // without the locks on sequences
    bool is_complete;        // false if the query caught an error, which released locks that we did not see
  };

  struct TakenLocks {
    Vector<WeakLock> locks;
    size_t already_held_count;  // how many of `locks` the transaction also held before
  };

  // `function_name` is the name of the SQL function, for error messages. `execute` says whether the caller is
  // going to execute the query. Raises an error if lock requests are not being counted, or if another probe
  // is in progress.
  QueryProbe(const char* function_name, const char* query, bool execute);

  // This context is deleted by finish(), or by the abort after an error. Its deletion removes the listeners
  // that were set with set_request_listener() and set_plan_listener().
  MemoryContext memory() const { return memory_; }

  // Parses and analyzes the query. A second call starts again from the text.
  void analyze();

  // Returns a list of PlannedStmt, which is valid until SPI_finish(). For a utility statement, it returns NIL
  // if the statement is going to be executed, and raises an error otherwise.
  const List* plan();

  // Executes the query, and discards its rows.
  void run();

  // Executes the query, and returns the largest set of weak locks that the query held at one time. The locks
  // at the end are not enough, because a write releases the locks on its indexes when it finishes.
  PeakLocks run_and_find_peak_locks();

  // Returns the weak locks that have been taken since the last analyze() began, and are still held.
  TakenLocks taken_locks() const;

  void finish();

 private:
  const char* function_name_;
  const char* query_;
  bool execute_;
  MemoryContext memory_;
  SPIPlanPtr spi_plan_ = nullptr;
  Vector<WeakLock> held_before_;  // the transaction's weak locks at the start of analyze(), sorted
};

}  // namespace fastpaths
