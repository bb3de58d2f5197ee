// Gathers a statement's overflows privately, until it is known whose they are and why they happened, and then
// adds them to the board's table of relations. Only a statement that overflowed gets past log_overflow.
#pragma once

#include "server/backend/statements.h"

namespace fastpaths {

// What has reached the table of relations and is still owed to the table of queries.
struct Attributed {
  Epoch epoch;
  std::array<uint64_t, kPhases> overflows;
  bool any_transient;
};

struct OverflowLog {
  uint64_t unexamined;  // since the last plan was examined
  Attributed attributed;
};

[[gnu::visibility("hidden")]] extern OverflowLog overflow_log;

// For the tap: it does not allocate, lock or ereport.
void log_overflow(Oid relid, LOCKMODE mode);

// Lays the latest overflows to a plan that has just been made, or taken from the cache and started.
void examine_plan(const PlannedStmt* plan, bool just_made);

void drain_overflow_log();

}  // namespace fastpaths
