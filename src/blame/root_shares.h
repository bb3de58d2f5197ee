// Follows each blocked process to the roots of its queue.
//
// A "root" is a process that blocks the waiter, directly or indirectly, and that is not waiting for another
// process itself. Every member of a cycle of waits is a root too, because nothing outside the cycle can end
// it. The roots of a waiter share the blame for its wait equally.
#pragma once

#include "blocking/wait_graph.h"
#include "board/locking_statements.h"
#include "history/temporary_memory.h"

namespace fastpaths {

enum class RootRole {
  kBlocker,
  kInCycle,
  kUnexplainedWaiter,  // the root is blocked too, but its blockers are not known
};

struct RootShare {
  size_t waiter;
  uint32_t root;  // a process
  RootRole role;
  size_t root_count;  // how many roots the waiter has

  // The waiter through which the root causes this wait: one that the root blocks directly. For the role
  // kUnexplainedWaiter, it is the root itself.
  size_t first_waiter;
};

// Returns one element for each waiter and each of its roots. WaitGraph::count() must have been called.
TempVector<RootShare> find_root_shares(const WaitGraph& graph);

// Returns the statements of a blocker's transaction that can explain a wait, other than its current or last
// statement. A read can block only a request for an AccessExclusiveLock.
LockingStatementList earlier_locking_statements(const LockingStatementList& all, uint64_t current_query_id,
                                                bool includes_reads);

}  // namespace fastpaths
