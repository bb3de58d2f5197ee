// Turns the waits between processes into a tree. A waiter can have several blockers, and the waits can form a
// cycle, but the tree shows each waiter only once, under the blocker that is nearest to a root.
//
// A candidate is a process that may be blocking a waiter, but could not be confirmed as a blocker. Each
// candidate is shown as an additional root.
#include "cli/reports/blocker_tree.h"

#include <map>
#include <set>

#include "cli/text/output.h"

namespace fastpaths {
namespace {

// Lines that are deeper in the tree are not indented any further.
constexpr size_t kMaxIndentDepth = 16;

// Similar waiters are collapsed into one line if there are at least this many.
constexpr size_t kMinCollapsedWaiters = 6;

// A prepared transaction has no process. Like pg_blocking_pids(), we list it as this pid.
constexpr int32_t kPreparedTransactionPid = 0;

// Makes the one row that represents all the prepared transactions of the waiter's server.
ProcessRow make_prepared_transaction_row(const ProcessRow& waiter) {
  ProcessRow row(*waiter.server, waiter.as_of);
  row.pid = kPreparedTransactionPid;
  row.activity = "prepared transaction";
  row.command = row.activity;
  row.has_title = true;
  row.blockers = std::vector<int32_t>{};
  // blocked_count is known either for all rows of a server or for none, so testing the waiter's row is
  // enough.
  if (waiter.blocked_count) row.blocked_count = waiter.count_blocked_by_prepared_xacts;
  return row;
}

// `merged` is one row that stands for several similar waiters. This function adds `other` to them. Each text
// in which the two rows differ becomes "*".
void merge_waiter(ProcessRow& merged, const ProcessRow& other) {
  for (const auto member : {&ProcessRow::datname, &ProcessRow::usename, &ProcessRow::client,
                            &ProcessRow::activity, &ProcessRow::command, &ProcessRow::backend_type}) {
    if (merged.*member != other.*member) merged.*member = "*";
  }
  if (merged.application_name != other.application_name) merged.application_name = "*";
  if (merged.query_id != other.query_id) merged.query_id = 0;
}

std::string tree_prefix_at(size_t depth) {
  constexpr std::string_view kBranch = " \\_ ";
  const size_t indent = kBranch.size() * (std::min(depth, kMaxIndentDepth) - 1);
  return std::string(indent, ' ').append(kBranch);
}

class BlockerTree {
 public:
  explicit BlockerTree(std::vector<ProcessRow> rows) : process_count_(rows.size()) {
    nodes_.reserve(rows.size());
    for (ProcessRow& row : rows) {
      const ServerAndPid key(row.server, row.pid);
      node_by_pid_[key] = add_node(std::move(row));
    }
    for (NodeId process = 0; process < process_count_; ++process) link_to_blockers(process);

    add_unblocked_roots();
    for (NodeId process = 0; process < process_count_; ++process) add_candidates_of(process);
    add_remaining_waiters();
  }

  // Returns the rows in depth-first order. They are moved out of the tree, so call this only once.
  std::vector<ProcessRow> take_lines(bool collapses_waiters) {
    // The tree can be as deep as there are processes, so the walk does not use recursion.
    std::vector<std::pair<NodeId, size_t>> stack;  // nodes, with their depths
    const auto push_siblings = [&](const NodeIds& siblings, size_t depth) {
      const NodeIds shown = collapses_waiters ? collapse_similar_waiters(siblings) : siblings;
      for (auto id = shown.rbegin(); id != shown.rend(); ++id) stack.emplace_back(*id, depth);
    };

    std::vector<ProcessRow> lines;
    push_siblings(roots_, /*depth=*/0);
    while (!stack.empty()) {
      const auto [id, depth] = stack.back();
      stack.pop_back();
      Node& node = nodes_[id];
      if (depth > 0) node.row.tree_prefix = tree_prefix_at(depth);
      node.row.tree_depth = depth;
      lines.push_back(std::move(node.row));
      push_siblings(node.children, depth + 1);
    }
    return lines;
  }

 private:
  using NodeId = size_t;  // an index into nodes_
  using NodeIds = std::vector<NodeId>;
  using ServerAndPid = std::pair<const ServerInfo*, int32_t>;

  struct Node {
    ProcessRow row;
    NodeIds waiters = {};    // all the processes that this one blocks directly
    NodeIds children = {};   // the processes that are shown directly under this one
    bool is_placed = false;  // the process already has its place in the tree
  };

  // ---- Building the tree ----

  // This invalidates all references to nodes.
  NodeId add_node(ProcessRow row) {
    nodes_.push_back({std::move(row)});
    return nodes_.size() - 1;
  }

  // Adds the process to the `waiters` of each of its blockers.
  void link_to_blockers(NodeId waiter) {
    const ServerInfo* server = nodes_[waiter].row.server;
    // The list is copied, because the loop can add a node.
    const std::vector<int32_t> pids = nodes_[waiter].row.blockers.value_or(std::vector<int32_t>{});
    for (const int32_t pid : pids) {
      const ServerAndPid key(server, pid);
      if (pid == kPreparedTransactionPid && node_by_pid_.count(key) == 0)
        node_by_pid_[key] = add_node(make_prepared_transaction_row(nodes_[waiter].row));
      const auto blocker = node_by_pid_.find(key);
      if (blocker != node_by_pid_.end()) nodes_[blocker->second].waiters.push_back(waiter);
    }
  }

  // Puts the nodes that block the most processes first. ProcessRow::blocked_count may be unknown or out of
  // date, so the number of direct waiters is used if that is higher.
  void sort_by_blocked_count(NodeIds& ids) const {
    const auto blocked_count = [&](NodeId id) {
      return std::max<int64_t>(nodes_[id].row.blocked_count.value_or(0), nodes_[id].waiters.size());
    };
    std::stable_sort(ids.begin(), ids.end(),
                     [&](NodeId a, NodeId b) { return blocked_count(a) > blocked_count(b); });
  }

  // Marks the given nodes as placed, and places under them all the processes that they block, directly or
  // indirectly. The search is breadth first, so each waiter ends up as near to a root as possible.
  void place_with_waiters(NodeIds queue) {
    for (const NodeId id : queue) nodes_[id].is_placed = true;
    for (size_t i = 0; i < queue.size(); ++i) {
      Node& blocker = nodes_[queue[i]];
      for (const NodeId waiter : blocker.waiters) {
        if (nodes_[waiter].is_placed) continue;
        nodes_[waiter].is_placed = true;
        blocker.children.push_back(waiter);
        queue.push_back(waiter);
      }
    }
  }

  // The first roots are the processes that block others, but are not blocked themselves.
  void add_unblocked_roots() {
    for (NodeId id = 0; id < nodes_.size(); ++id)
      if (!nodes_[id].row.is_blocked() && !nodes_[id].waiters.empty()) roots_.push_back(id);
    sort_by_blocked_count(roots_);
    place_with_waiters(roots_);
  }

  // Returns the root that shows this process as a candidate, and adds that root if necessary. The root is a
  // copy, because the process can also be elsewhere in the tree, as a confirmed blocker or as a waiter.
  NodeId find_or_add_candidate_root(NodeId process) {
    const auto existing = candidate_roots_.find(process);
    if (existing != candidate_roots_.end()) return existing->second;
    const NodeId root = add_node(nodes_[process].row);
    nodes_[root].row.tree_suffix = " (candidate)";
    roots_.push_back(root);
    candidate_roots_[process] = root;
    return root;
  }

  // Makes a root of each process that may be blocking the waiter. If the waiter has no confirmed blocker, it
  // is placed under the first of these candidates.
  void add_candidates_of(NodeId waiter) {
    const ProcessRow& row = nodes_[waiter].row;
    const ServerInfo* server = row.server;
    const bool has_confirmed_blocker = row.blockers && !row.blockers->empty();
    // The list is copied, because the loop can add a node.
    const std::vector<int32_t> pids = row.candidates;
    for (const int32_t pid : pids) {
      const auto candidate = node_by_pid_.find({server, pid});
      if (candidate == node_by_pid_.end()) continue;
      const NodeId root = find_or_add_candidate_root(candidate->second);
      if (has_confirmed_blocker || nodes_[waiter].is_placed) continue;
      nodes_[root].children.push_back(waiter);
      place_with_waiters({waiter});
    }
  }

  // A waiter that still has no place is in a deadlock or behind one, or its root blocker is not known. Of
  // these waiters, the ones that block the most processes become roots.
  void add_remaining_waiters() {
    NodeIds waiters;
    for (NodeId process = 0; process < process_count_; ++process)
      if (nodes_[process].row.is_blocked()) waiters.push_back(process);
    sort_by_blocked_count(waiters);
    for (const NodeId waiter : waiters) {
      if (nodes_[waiter].is_placed) continue;
      roots_.push_back(waiter);
      place_with_waiters({waiter});
    }
  }

  // ---- Collapsing similar waiters ----

  // Groups the siblings by what they wait for. Candidates, and nodes with children, are not in any group.
  std::vector<NodeIds> group_by_wait(const NodeIds& siblings) const {
    using WaitKey = std::tuple<const ServerInfo*, std::string, std::string, std::string>;
    std::map<WaitKey, NodeIds> groups_by_wait;
    for (const NodeId id : siblings) {
      const ProcessRow& row = nodes_[id].row;
      const bool is_candidate_root = !row.tree_suffix.empty();
      if (!row.is_blocked() || is_candidate_root || !nodes_[id].children.empty()) continue;
      // waits_for can name a relation, and the same name means different relations in different databases. So
      // the database is then part of the key.
      const std::string database = row.waits_for.empty() ? "" : row.datname;
      groups_by_wait[WaitKey(row.server, row.waits_for, row.wait_event, database)].push_back(id);
    }

    std::vector<NodeIds> groups;
    groups.reserve(groups_by_wait.size());
    for (auto& [key, group] : groups_by_wait) groups.push_back(std::move(group));
    return groups;
  }

  // Finds the member of the group that has waited longest, changes its row to describe the whole group, and
  // returns its node.
  NodeId merge_group(const NodeIds& group) {
    const NodeId longest_waiter = *std::min_element(group.begin(), group.end(), [&](NodeId a, NodeId b) {
      return nodes_[a].row.blocked_since < nodes_[b].row.blocked_since;
    });
    ProcessRow& merged = nodes_[longest_waiter].row;

    const std::optional<std::string> query = merged.query();
    const auto has_other_query = [&](NodeId id) { return nodes_[id].row.query() != query; };
    if (query && std::any_of(group.begin(), group.end(), has_other_query))
      merged.set_query("such as " + *query);

    for (const NodeId id : group) merge_waiter(merged, nodes_[id].row);
    merged.tree_suffix = fmt::format(" and {} more", group.size() - 1);
    return longest_waiter;
  }

  // Returns the siblings, with each large group of similar waiters replaced by one node. That node takes the
  // position of the group's first member.
  NodeIds collapse_similar_waiters(const NodeIds& siblings) {
    std::map<NodeId, NodeId> replacements;
    std::set<NodeId> hidden;
    for (const NodeIds& group : group_by_wait(siblings)) {
      if (group.size() < kMinCollapsedWaiters) continue;
      replacements[group.front()] = merge_group(group);
      hidden.insert(group.begin() + 1, group.end());
    }

    NodeIds shown;
    for (const NodeId id : siblings) {
      if (hidden.count(id) != 0) continue;
      const auto replacement = replacements.find(id);
      shown.push_back(replacement != replacements.end() ? replacement->second : id);
    }
    return shown;
  }

  // The first process_count_ nodes are the given processes. The nodes for prepared transactions and the
  // candidate roots follow them.
  std::vector<Node> nodes_;
  size_t process_count_;

  NodeIds roots_;
  std::map<ServerAndPid, NodeId> node_by_pid_;
  std::map<NodeId, NodeId> candidate_roots_;  // by the node of the candidate's process
};

}  // namespace

std::vector<ProcessRow> arrange_blocker_tree(std::vector<ProcessRow> rows, bool collapses_waiters) {
  // The waits come from the collector, our background worker. Without it no process appears to be blocked,
  // and an empty tree would be misleading.
  for (const ProcessRow& row : rows) {
    const bool is_wait_unknown = !row.blockers && !row.is_blocked();
    if (is_wait_unknown)
      throw Failure("cannot tell which processes are blocked: the collector of {} is not running",
                    row.server->data_directory);
  }
  return BlockerTree(std::move(rows)).take_lines(collapses_waiters);
}

}  // namespace fastpaths
