// Finds the roots of each waiter in a graph of waits.
#include "blame/root_shares.h"

#include <optional>

namespace fastpaths {

RootShares::RootShares(const WaitGraph& graph) : graph_(graph), root_counts_(graph.waiter_count()) {
  list_roots();
  for (const Root& root : roots_) {
    for (size_t waiter = 0; waiter < graph.waiter_count(); ++waiter) {
      if (graph.is_blocked_by(waiter, root.process)) ++root_counts_[waiter];
    }
  }
}

void RootShares::list_roots() {
  TempVector<std::optional<size_t>> waiter_of_process(graph_.process_limit());
  for (size_t waiter = 0; waiter < graph_.waiter_count(); ++waiter)
    waiter_of_process[graph_.process_of(waiter)] = waiter;

  TempVector<uint32_t> blockers;
  TempVector<size_t> blocking_waiters;
  graph_.for_each_blocking_process([&](size_t process) {
    blockers.push_back(process);
    if (waiter_of_process[process]) blocking_waiters.push_back(*waiter_of_process[process]);
  });
  std::sort(blocking_waiters.begin(), blocking_waiters.end());

  for (const uint32_t process : blockers) {
    const std::optional<size_t> own_waiter = waiter_of_process[process];
    Root root{process, RootRole::kBlocker, own_waiter.value_or(0), {}};
    if (own_waiter && graph_.is_blocked_by(*own_waiter, process)) {
      root.role = RootRole::kInCycle;
    } else if (own_waiter && !graph_.has_blockers(*own_waiter)) {
      root.role = RootRole::kUnexplainedWaiter;
    } else if (own_waiter) {
      continue;
    }
    for (const size_t waiter : blocking_waiters) {
      if (graph_.is_directly_blocked_by(waiter, process)) root.direct_waiters.push_back(waiter);
    }
    roots_.push_back(std::move(root));
  }
}

size_t RootShares::first_waiter(size_t waiter, const Root& root) const {
  if (root.role == RootRole::kUnexplainedWaiter) return root.own_waiter;
  if (graph_.is_directly_blocked_by(waiter, root.process)) return waiter;
  const auto blocks_waiter = [&](size_t other) {
    return graph_.is_blocked_by(waiter, graph_.process_of(other));
  };
  return *std::find_if(root.direct_waiters.begin(), root.direct_waiters.end(), blocks_waiter);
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
