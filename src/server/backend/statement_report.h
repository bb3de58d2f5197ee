// Tells others of a statement that overflowed or took unusually many locks: the table of queries, the
// collector and the log.
#pragma once

#include "server/backend/lock_tap.h"
#include "server/backend/statements.h"
#include "server/preload/settings.h"

namespace fastpaths {

inline bool is_worth_reporting() {
  return tap.statement.overflows != 0 || tap.statement.peak_added >= settings.spike_min_locks ||
         settings.log_min_overflows == 0 || backend.slot->workers_overflowed.get() != 0;
}

enum class Ending {
  kStep,  // Parse or Bind: the statement goes on
  kDone,
  kFailed,
};

void report_statement(Ending ending);

}  // namespace fastpaths
