// Finds the roots of each waiter in a graph of waits.
#include "blame/root_shares.h"

#include <optional>

namespace fastpaths {
namespace {

struct PossibleRoot {
  uint32_t process;
  RootRole role;
  size_t own_waiter;                  // only for the role kUnexplainedWaiter
  TempVector<size_t> direct_waiters;  // in the order of the graph's waiters
};

// Lists the processes that are the root of any waiter.
TempVector<PossibleRoot> list_roots(const WaitGraph& graph) {
  TempVector<std::optional<size_t>> waiter_of_process(graph.process_limit());
  for (size_t waiter = 0; waiter < graph.waiter_count(); ++waiter)
    waiter_of_process[graph.process_of(waiter)] = waiter;

  TempVector<PossibleRoot> roots;
  TempVector<uint32_t> blockers;
  graph.for_each_blocking_process([&](size_t process) { blockers.push_back(process); });
  for (const uint32_t process : blockers) {
    const std::optional<size_t> own_waiter = waiter_of_process[process];
    PossibleRoot root{process, RootRole::kBlocker, own_waiter.value_or(0), {}};
    if (own_waiter && graph.is_blocked_by(*own_waiter, process)) {
      root.role = RootRole::kInCycle;
    } else if (own_waiter && !graph.has_blockers(*own_waiter)) {
      root.role = RootRole::kUnexplainedWaiter;
    } else if (own_waiter) {
      continue;
    }
    for (size_t waiter = 0; waiter < graph.waiter_count(); ++waiter) {
      if (graph.is_directly_blocked_by(waiter, process)) root.direct_waiters.push_back(waiter);
    }
    roots.push_back(std::move(root));
  }
  return roots;
}

size_t find_first_waiter(const WaitGraph& graph, size_t waiter, const PossibleRoot& root) {
  if (root.role == RootRole::kUnexplainedWaiter) return root.own_waiter;
  if (graph.is_directly_blocked_by(waiter, root.process)) return waiter;
  const auto blocks_waiter = [&](size_t other) {
    return graph.is_blocked_by(waiter, graph.process_of(other));
  };
  return *std::find_if(root.direct_waiters.begin(), root.direct_waiters.end(), blocks_waiter);
}

}  // namespace

TempVector<RootShare> find_root_shares(const WaitGraph& graph) {
  const TempVector<PossibleRoot> roots = list_roots(graph);
  TempVector<RootShare> shares;
  for (size_t waiter = 0; waiter < graph.waiter_count(); ++waiter) {
    const size_t first_share = shares.size();
    for (const PossibleRoot& root : roots) {
      if (!graph.is_blocked_by(waiter, root.process)) continue;
      shares.push_back(
          {waiter, root.process, root.role, /*root_count=*/0, find_first_waiter(graph, waiter, root)});
    }
    if (shares.size() == first_share) {
      shares.push_back({waiter, graph.process_of(waiter), RootRole::kUnexplainedWaiter, /*root_count=*/0,
                        /*first_waiter=*/waiter});
    }
    for (size_t i = first_share; i < shares.size(); ++i) shares[i].root_count = shares.size() - first_share;
  }
  return shares;
}

LockingStatementList earlier_locking_statements(const LockingStatementList& all, uint64_t current_query_id,
                                                bool includes_reads) {
  LockingStatementList earlier{};
  for (const LockingStatement& statement : all) {
    const bool is_current = statement.query_id != 0 && statement.query_id == current_query_id;
    if (is_current || (statement.is_read && !includes_reads)) continue;
    earlier.statements[earlier.count] = statement;
    ++earlier.count;
  }
  return earlier;
}

}  // namespace fastpaths
