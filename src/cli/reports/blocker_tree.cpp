// See blocker_tree.h.
#include "cli/reports/blocker_tree.h"

#include <map>

#include "cli/text/failure.h"

namespace fastpaths {
namespace {

constexpr size_t kDeepestIndent = 16;

using Links = std::vector<std::vector<size_t>>;  // for each row, other rows

// pg_blocking_pids() gives 0 for a prepared transaction, which has no process.
Row prepared_transaction(const Row& waiter) {
  Row row(*waiter.server, waiter.now);
  row.command = row.activity = "prepared transaction";
  row.has_title = true;
  row.blockers.emplace();
  return row;
}

// For each row, those that it blocks.
Links find_waiters(std::vector<Row>& rows) {
  std::map<std::pair<const Server*, int32_t>, size_t> by_pid;
  for (size_t i = 0; i < rows.size(); ++i) by_pid[{rows[i].server, rows[i].pid}] = i;
  Links waiters(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    for (const int32_t pid : rows[i].blockers.value_or(std::vector<int32_t>{})) {
      if (pid == 0 && by_pid.try_emplace({rows[i].server, pid}, rows.size()).second) {
        rows.push_back(prepared_transaction(rows[i]));
        waiters.emplace_back();
      }
      if (const auto blocker = by_pid.find({rows[i].server, pid}); blocker != by_pid.end())
        waiters[blocker->second].push_back(i);
    }
  }
  return waiters;
}

// Breadth first from the roots, which are marked as placed already.
void adopt(std::vector<size_t> queue, const Links& waiters, std::vector<bool>& placed, Links& children) {
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const size_t waiter : waiters[queue[next]]) {
      if (placed[waiter]) continue;
      placed[waiter] = true;
      children[queue[next]].push_back(waiter);
      queue.push_back(waiter);
    }
  }
}

}  // namespace

std::vector<Row> arrange_blocker_tree(std::vector<Row> rows) {
  // An empty tree would say that nobody waits.
  for (const Row& row : rows)
    if (!row.blockers && !row.waits_for_lock)
      throw Failure("who waits is not known: the collector of {} is not running", row.server->data_directory);

  const Links waiters = find_waiters(rows);
  Links children(rows.size());
  std::vector<bool> placed(rows.size());
  std::vector<size_t> roots;
  const auto add_root = [&](size_t row) {
    placed[row] = true;
    roots.push_back(row);
  };
  for (size_t i = 0; i < rows.size(); ++i)
    if (!rows[i].waits_for_lock && !waiters[i].empty()) add_root(i);
  adopt(roots, waiters, placed, children);
  // What is left is in a deadlock, or waits for somebody not yet known.
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].waits_for_lock || placed[i]) continue;
    add_root(i);
    adopt({i}, waiters, placed, children);
  }

  std::vector<Row> tree;
  std::vector<std::pair<size_t, size_t>> stack;  // rows and their depths
  const auto push = [&](const std::vector<size_t>& siblings, size_t depth) {
    for (auto sibling = siblings.rbegin(); sibling != siblings.rend(); ++sibling)
      stack.emplace_back(*sibling, depth);
  };
  for (push(roots, 0); !stack.empty();) {
    const auto [row, depth] = stack.back();
    stack.pop_back();
    if (depth > 0) rows[row].indent = std::string(4 * (std::min(depth, kDeepestIndent) - 1), ' ') + " \\_ ";
    tree.push_back(std::move(rows[row]));
    push(children[row], depth + 1);
  }
  return tree;
}

}  // namespace fastpaths
