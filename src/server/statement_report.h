// Tells others of a statement that took unusually many locks.
#pragma once

#include "server/lock_tap.h"
#include "server/settings.h"
#include "server/statements.h"

namespace fastpaths {

inline bool is_worth_reporting() {
  return tap.statement.peak_added >= settings.spike_min_locks || tap.statement.overflows != 0;
}

void report_statement(const Statement& statement);

}  // namespace fastpaths
