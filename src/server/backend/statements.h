// Follows the top-level statement: when it begins, what it is, and when it ends.
//
// The server has no hook for either end. A client's statement begins with the first lock or hook after a
// protocol message has arrived, and ends with the message that answers it. Over the extended protocol that
// happens three times, for Parse, Bind and Execute. In other processes a transaction stands for a statement.
#pragma once

#include "server/backend/attach.h"

namespace fastpaths {

// How far the message in hand has come.
enum class Progress : uint8_t { kBetween, kNoticed, kIdentified, kExecuting };

// The current statement, or the last one until the client is told that we are ready for another.
struct Statement {
  Progress progress;
  bool was_planned;  // or analyzed, rather than taken from the cache
  bool title_is_placeholder;
  int planner_depth;
  SubTransactionId planner_subtransaction;  // of the outermost planner, which ends if that is aborted
  uint64_t query_id;

  // The debug_query_string that `location` and `length` refer to. The next message may get the same address,
  // so this ends with its own, and is null in a process whose messages we do not see.
  const char* source;
  int location;
  int length;
};

[[gnu::visibility("hidden")]] extern Statement statement;

enum Phase : uint8_t {
  kPreparing,  // in analysis or in locking a cached plan; only what follows tells which
  kPlanning,
  kExecuting,
  kPhases,
};

inline Phase current_phase() {
  if (statement.planner_depth > 0) return kPlanning;
  return statement.progress == Progress::kNoticed || statement.progress == Progress::kIdentified ? kPreparing
                                                                                                 : kExecuting;
}

// True between statements. The lock tap then calls notice_statement().
[[gnu::visibility("hidden")]] extern bool awaiting_statement;
void notice_statement();

void install_statement_hooks();
void attach_statements();
void detach_statements();

}  // namespace fastpaths
