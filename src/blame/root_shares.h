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

// A thousand waiters can each have a thousand roots, so the shares are visited instead of being stored.
class RootShares {
 public:
  // WaitGraph::count() must have been called.
  explicit RootShares(const WaitGraph& graph);

  // Calls visit(share) for each waiter and each of its roots. The shares of one root follow each other.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Root& root : roots_) {
      for (size_t waiter = 0; waiter < graph_.waiter_count(); ++waiter) {
        if (!graph_.is_blocked_by(waiter, root.process)) continue;
        visit(RootShare{waiter, root.process, root.role, root_counts_[waiter], first_waiter(waiter, root)});
      }
    }
    for (size_t waiter = 0; waiter < graph_.waiter_count(); ++waiter) {
      if (root_counts_[waiter] != 0) continue;
      visit(RootShare{waiter, graph_.process_of(waiter), RootRole::kUnexplainedWaiter, /*root_count=*/1,
                      /*first_waiter=*/waiter});
    }
  }

 private:
  struct Root {
    uint32_t process;
    RootRole role;
    size_t own_waiter;  // only for the role kUnexplainedWaiter

    // The graph's waiters that the root blocks directly and that block others too, in the graph's order.
    TempVector<size_t> direct_waiters;
  };

  void list_roots();
  size_t first_waiter(size_t waiter, const Root& root) const;

  const WaitGraph& graph_;
  TempVector<Root> roots_;
  TempVector<size_t> root_counts_;  // for each waiter
};

// Returns the statements of a blocker's transaction that can explain a wait, other than its current or last
// statement. A read can block only a request for an AccessExclusiveLock.
LockingStatementList earlier_locking_statements(const LockingStatementList& all, uint64_t current_query_id,
                                                bool includes_reads);

}  // namespace fastpaths
