// See blocker_tree.h.
#include "cli/reports/blocker_tree.h"

#include <map>
#include <set>

#include "cli/text/output.h"

namespace fastpaths {
namespace {

constexpr size_t kDeepestIndent = 16;
constexpr size_t kWideScreen = 180;
constexpr size_t kLeastQueryWidth = 30;
constexpr size_t kFewestFolded = 6;

using Nodes = std::vector<size_t>;  // positions among the rows

// pg_blocking_pids() gives 0 for a prepared transaction, which has no process.
ProcessRow prepared_transaction(const ProcessRow& waiter) {
  ProcessRow row(*waiter.server, waiter.as_of);
  row.command = row.activity = "prepared transaction";
  row.has_title = true;
  row.blockers.emplace();
  if (waiter.blocked_count) row.blocked_count = waiter.prepared_xacts_blocked_count;
  return row;
}

// `into` keeps what is true of both.
void fold(ProcessRow& into, const ProcessRow& other) {
  const auto keep_if_same = [](auto& own, const auto& others) {
    if (own != others) own = "*";
  };
  for (const auto member : {&ProcessRow::datname, &ProcessRow::usename, &ProcessRow::client,
                            &ProcessRow::activity, &ProcessRow::command, &ProcessRow::backend_type})
    keep_if_same(into.*member, other.*member);
  keep_if_same(into.application_name, other.application_name);
  if (into.query_id != other.query_id) into.query_id = 0;
}

class BlockerTree {
 public:
  explicit BlockerTree(std::vector<ProcessRow> rows)
      : rows_(std::move(rows)), waiters_(rows_.size()), children_(rows_.size()), placed_(rows_.size()) {
    const size_t processes = rows_.size();
    for (size_t i = 0; i < processes; ++i) by_pid_[{rows_[i].server, rows_[i].pid}] = i;
    for (size_t i = 0; i < processes; ++i) link(i);

    for (size_t i = 0; i < rows_.size(); ++i)
      if (!rows_[i].is_blocked() && !waiters_[i].empty()) roots_.push_back(i);
    sort_by_blocked_count(roots_);
    adopt(roots_);
    for (size_t i = 0; i < processes; ++i) add_candidates(i);
    // What is left is in a deadlock, or waits for somebody not yet known.
    Nodes left;
    for (size_t i = 0; i < processes; ++i)
      if (rows_[i].is_blocked()) left.push_back(i);
    sort_by_blocked_count(left);
    for (const size_t i : left)
      if (!placed_[i]) adopt({roots_.emplace_back(i)});
  }

  std::vector<ProcessRow> flatten(bool collapses_waiters) {
    std::vector<ProcessRow> lines;
    std::vector<std::pair<size_t, size_t>> stack;  // rows and their depths
    const auto push = [&](const Nodes& all, size_t depth) {
      const Nodes siblings = collapses_waiters ? folded(all) : all;
      for (auto sibling = siblings.rbegin(); sibling != siblings.rend(); ++sibling)
        stack.emplace_back(*sibling, depth);
    };
    for (push(roots_, 0); !stack.empty();) {
      const auto [row, depth] = stack.back();
      stack.pop_back();
      if (depth > 0)
        rows_[row].tree_prefix = std::string(4 * (std::min(depth, kDeepestIndent) - 1), ' ') + " \\_ ";
      lines.push_back(std::move(rows_[row]));
      push(children_[row], depth + 1);
    }
    return lines;
  }

 private:
  size_t add(ProcessRow row) {
    rows_.push_back(std::move(row));
    waiters_.emplace_back();
    children_.emplace_back();
    placed_.push_back(false);
    return rows_.size() - 1;
  }

  void link(size_t waiter) {
    const ServerInfo* server = rows_[waiter].server;
    for (const int32_t pid : rows_[waiter].blockers.value_or(std::vector<int32_t>{})) {
      if (pid == 0 && by_pid_.count({server, pid}) == 0)
        by_pid_[{server, pid}] = add(prepared_transaction(rows_[waiter]));
      if (const auto holder = by_pid_.find({server, pid}); holder != by_pid_.end())
        waiters_[holder->second].push_back(waiter);
    }
  }

  void sort_by_blocked_count(Nodes& nodes) const {
    const auto blocked_count = [&](size_t i) {
      return std::max<int64_t>(rows_[i].blocked_count.value_or(0), waiters_[i].size());
    };
    std::stable_sort(nodes.begin(), nodes.end(),
                     [&](size_t a, size_t b) { return blocked_count(a) > blocked_count(b); });
  }

  // Breadth first.
  void adopt(Nodes queue) {
    for (const size_t root : queue) placed_[root] = true;
    for (size_t next = 0; next < queue.size(); ++next) {
      for (const size_t waiter : waiters_[queue[next]]) {
        if (placed_[waiter]) continue;
        placed_[waiter] = true;
        children_[queue[next]].push_back(waiter);
        queue.push_back(waiter);
      }
    }
  }

  // A candidate gets a marked line, whatever else it is. A waiter with no known holder stands under the
  // first.
  void add_candidates(size_t waiter) {
    const ServerInfo* server = rows_[waiter].server;
    for (const int32_t pid : std::vector(rows_[waiter].candidates)) {
      const auto process = by_pid_.find({server, pid});
      if (process == by_pid_.end()) continue;
      const auto [line, is_new] = candidate_lines_.try_emplace(process->second, rows_.size());
      if (is_new) rows_[roots_.emplace_back(add(rows_[process->second]))].tree_suffix = " (candidate)";
      if (placed_[waiter] || !rows_[waiter].blockers.value_or(std::vector<int32_t>{}).empty()) continue;
      children_[line->second].push_back(waiter);
      adopt({waiter});
    }
  }

  // The one that has waited longest stands for its like, where the first of them stood.
  Nodes folded(const Nodes& siblings) {
    const auto likeness = [&](size_t i) {
      const ProcessRow& row = rows_[i];
      return std::tuple(row.server, row.waits_for, row.wait_event, row.waits_for.empty() ? "" : row.datname);
    };
    const auto can_fold = [&](size_t i) {
      return rows_[i].is_blocked() && children_[i].empty() && rows_[i].tree_suffix.empty();
    };
    std::map<decltype(likeness(0)), Nodes> alike;
    for (const size_t i : siblings)
      if (can_fold(i)) alike[likeness(i)].push_back(i);

    std::map<size_t, size_t> stand_ins;
    std::set<size_t> hidden;
    for (const auto& [key, group] : alike) {
      if (group.size() < kFewestFolded) continue;
      const size_t longest = *std::min_element(group.begin(), group.end(), [&](size_t a, size_t b) {
        return rows_[a].blocked_since < rows_[b].blocked_since;
      });
      const std::optional<std::string> query = rows_[longest].query();
      if (query &&
          std::any_of(group.begin(), group.end(), [&](size_t i) { return rows_[i].query() != query; }))
        rows_[longest].set_query("such as " + *query);
      for (const size_t other : group) fold(rows_[longest], rows_[other]);
      rows_[longest].tree_suffix = fmt::format(" and {} more", group.size() - 1);
      stand_ins[group.front()] = longest;
      hidden.insert(group.begin() + 1, group.end());
    }
    Nodes kept;
    for (const size_t i : siblings)
      if (hidden.count(i) == 0) kept.push_back(stand_ins.try_emplace(i, i).first->second);
    return kept;
  }

  std::vector<ProcessRow> rows_;
  std::vector<Nodes> waiters_;  // for each row, those that it holds up
  std::vector<Nodes> children_;
  std::vector<bool> placed_;
  Nodes roots_;
  std::map<std::pair<const ServerInfo*, int32_t>, size_t> by_pid_;
  std::map<size_t, size_t> candidate_lines_;
};

}  // namespace

std::vector<ProcessRow> arrange_blocker_tree(std::vector<ProcessRow> rows, bool collapses_waiters) {
  // An empty tree would say that nobody waits.
  for (const ProcessRow& row : rows)
    if (!row.blockers && !row.is_blocked())
      throw Failure("who waits is not known: the collector of {} is not running", row.server->data_directory);
  return BlockerTree(std::move(rows)).flatten(collapses_waiters);
}

std::string format_blocker_tree(std::vector<ProcessRow> rows, const ListingOptions& listing, const char* wide,
                                const char* narrow) {
  TableLayout layout = listing.layout;
  std::vector<Field> fields = listing.fields.empty() ? parse_fields(wide) : listing.fields;
  // Where room is short, the tree tells the blockers, and a waiter's activity gives way to what it waits for.
  if (listing.fields.empty() && layout.screen_width < kWideScreen) {
    fields = parse_fields(narrow);
    layout.min_last_column_width = kLeastQueryWidth;
    for (ProcessRow& row : rows)
      if (row.is_blocked())
        row.activity =
            "wants " + (row.waits_for.empty() ? cell_text(find_column("wait"), row) : row.waits_for);
  }
  for (Field& field : fields) field.shows_tree = false;
  fields.front().shows_tree = true;
  fields.front().heading.style = ColumnStyle::kText;
  fields.front().heading.width = 0;
  return format_rows(fields, rows, layout);
}

}  // namespace fastpaths
