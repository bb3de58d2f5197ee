// Adds the trees of blocked processes to the data of the HTML report. Each tree belongs to a period in which
// somebody waited, and shows the moment of that period at which the queue was longest.
#include <functional>
#include <set>

#include "advice/blame_causes.h"
#include "cli/history/at_report.h"
#include "cli/page/page_data.h"
#include "cli/reports/blocker_tree.h"
#include "cli/text/memory_scope.h"

namespace fastpaths {
namespace {

constexpr size_t kMaxTrees = 40;

struct WaitingPeriod {
  RowTime time;
  double lost_ms = 0;
  uint64_t most_waiters = 0;
  Timestamp longest_queue_at = 0;
  std::set<int32_t> root_pids{};
};

// ---- Periods from the blame ----

std::vector<WaitingPeriod> find_periods_of_cause(
    const BlameCause& cause, const Series<BlameGroup>& blame,
    const std::vector<const Series<BlameGroup>::Sample*>& samples) {
  constexpr int64_t kMaxPauseSeconds = 2;
  std::vector<WaitingPeriod> periods;
  for (const RowTime time : join_periods(cause.lost.periods.list(), kMaxPauseSeconds))
    periods.push_back({time});

  for (const Series<BlameGroup>::Sample* sample : samples) {
    const auto ends_earlier = [&](const WaitingPeriod& period) {
      return end_second(period.time) <= sample->start_second;
    };
    const auto period = std::partition_point(periods.begin(), periods.end(), ends_earlier);
    if (period == periods.end() || period->time.start_second > sample->start_second) continue;
    period->lost_ms += static_cast<double>(sample->values[kBlamedMs]);
    period->root_pids.insert(blame.group_of(*sample).pid);
    if (sample->values[kMostWaiters] < period->most_waiters) continue;
    period->most_waiters = sample->values[kMostWaiters];
    period->longest_queue_at = static_cast<Timestamp>(sample->values[kBlameSeenAt]);
  }
  return periods;
}

std::vector<WaitingPeriod> find_periods_in_blame(const AdviceContext& context) {
  constexpr double kMinLostMs = 500;
  const Series<BlameGroup>& blame = context.data.blame;
  std::map<const BlameGroup*, std::vector<const Series<BlameGroup>::Sample*>> samples_by_root;
  for (const Series<BlameGroup>::Sample& sample : blame.samples)
    samples_by_root[&blame.group_of(sample)].push_back(&sample);

  std::vector<WaitingPeriod> periods;
  for (const BlameCause& cause : find_blame_causes(context)) {
    std::set<const BlameGroup*> roots;
    for (const BlamedRoot& root : cause.roots) roots.insert(root.group);
    std::vector<const Series<BlameGroup>::Sample*> samples;
    for (const BlameGroup* root : roots)
      samples.insert(samples.end(), samples_by_root[root].begin(), samples_by_root[root].end());
    std::sort(samples.begin(), samples.end());  // by their address, which is the order of sampling
    for (const WaitingPeriod& period : find_periods_of_cause(cause, blame, samples)) {
      if (period.lost_ms >= kMinLostMs) periods.push_back(period);
    }
  }
  return periods;
}

// The blame of a long recording is read by the minute. This drops the seconds at both ends in which nobody
// waited for the period's root blockers.
RowTime trim_to_waiting_seconds(const HistorySource& source, const WaitingPeriod& period) {
  const RowTime time = period.time;
  constexpr int64_t kMaxTrimmedSeconds = 3600;
  if (time.duration_seconds < 60 || time.duration_seconds > kMaxTrimmedSeconds) return time;
  const TemporaryMemoryScope scope;
  Periods waited;
  const HistoryData data = source.series({time.start(), time.end()}, block_type_mask({kBlameBlock}));
  for (const Series<BlameGroup>::Sample& sample : data.blame.samples) {
    if (period.root_pids.count(data.blame.group_of(sample).pid) != 0) waited.add(sample);
  }
  if (waited.empty()) return time;
  return {waited.first() / kMicrosPerSecond, (waited.last() - waited.first()) / kMicrosPerSecond};
}

// ---- Periods from the episodes ----
//
// The history of an earlier version has no blame, but it has the long waits and their blockers.

Timestamp end_in_window(const DecodedEpisode& episode, Window window) {
  return episode.ended != 0 ? std::min(episode.ended, window.until) : window.until;
}

// Only the root's last hour is searched, which limits the number of episodes that are read.
std::optional<WaitingPeriod> find_period_behind(const HistorySource& source, const DecodedEpisode& root,
                                                Window window) {
  constexpr int64_t kHour = 3600 * kMicrosPerSecond;
  const Timestamp root_end = end_in_window(root, window);
  const Window searched{std::max({root.began, window.since, root_end - kHour}), root_end};

  WaitingPeriod period{};
  period.most_waiters = root.max_blocked_count;
  period.root_pids = {root.pid};
  Window waited{/*since=*/kMaxTimestamp, /*until=*/0};
  int64_t longest_wait = 0;
  for (const DecodedEpisode& waiter : source.episodes(searched, EpisodeFilter::kAll)) {
    const std::vector<int32_t> blockers = waiter.blocker_pids().value_or(std::vector<int32_t>{});
    if (std::find(blockers.begin(), blockers.end(), root.pid) == blockers.end()) continue;
    const Timestamp since = std::max(waiter.began, searched.since);
    const Timestamp until = end_in_window(waiter, searched);
    waited = {std::min(waited.since, since), std::max(waited.until, until)};
    if (until - since < longest_wait) continue;
    // A queue is usually longest just before its lock is released.
    longest_wait = until - since;
    period.longest_queue_at = std::max(until - kLongWaitTime / 3, since);
  }
  if (waited.until <= waited.since) return std::nullopt;
  const int64_t first_second = waited.since / kMicrosPerSecond;
  period.time = {first_second, (waited.until - 1) / kMicrosPerSecond + 1 - first_second};
  period.lost_ms = static_cast<double>(longest_wait) / 1000 * static_cast<double>(period.most_waiters);
  return period;
}

// Returns the number of root blockers that were left out.
size_t add_periods_in_episodes(const PageInput& input, const EpisodeList& blockers,
                               std::vector<WaitingPeriod>& periods) {
  const Window window{input.steps.whole().start(), input.steps.whole().end()};
  Periods blamed;
  for (const Series<BlameGroup>::Sample& sample : input.context.data.blame.samples) blamed.add(sample);

  std::vector<const DecodedEpisode*> roots;
  for (const DecodedEpisode& blocker : blockers) {
    const int64_t seconds = (end_in_window(blocker, window) - blocker.began) / kMicrosPerSecond + 2;
    const bool has_blame = blamed.overlaps({blocker.began / kMicrosPerSecond, seconds});
    if (blocker.waits_for.empty() && !has_blame) roots.push_back(&blocker);
  }
  const auto cost = [&](const DecodedEpisode* root) {
    return static_cast<double>(end_in_window(*root, window) - root->began) * root->max_blocked_count;
  };
  std::stable_sort(roots.begin(), roots.end(),
                   [&](const DecodedEpisode* a, const DecodedEpisode* b) { return cost(a) > cost(b); });
  const size_t examined_count = std::min(roots.size(), kMaxTrees);
  for (size_t i = 0; i < examined_count; ++i) {
    if (const std::optional<WaitingPeriod> period = find_period_behind(input.source, *roots[i], window))
      periods.push_back(*period);
  }
  return roots.size() - examined_count;
}

// ---- The trees ----

PageJson seconds_since_or_null(const ProcessRow& row, Timestamp start) {
  if (start == 0) return {};
  const int64_t tenths = std::max<int64_t>(row.as_of - start, 0) / (kMicrosPerSecond / 10);
  return static_cast<double>(tenths) / 10;
}

PageJson tree_row_json(const ProcessRow& row) {
  const std::string wait_event = row.wait_event.empty() ? "" : row.wait_event_type + ":" + row.wait_event;
  const std::string& awaited = row.waits_for.empty() ? wait_event : row.waits_for;
  return {{"depth", row.tree_depth},
          {"pid", row.pid},
          {"note", json_or_null(row.tree_suffix)},
          {"application", json_or_null(row.application_name.value_or(""))},
          {"role", json_or_null(row.usename)},
          {"activity", json_or_null(row.activity)},
          {"waits_for", json_or_null(row.is_blocked() ? awaited : "")},
          {"seconds", seconds_since_or_null(row, row.is_blocked() ? row.blocked_since : row.activity_since)},
          {"query", json_or_null(row.query().value_or(""))},
          {"earlier", row.is_blocked() ? std::vector<std::string>{} : row.earlier_statements}};
}

// Returns nothing if no process in `blocking_rows` is blocked.
std::optional<PageJson> tree_json(const std::vector<ProcessRow>& blocking_rows, const WaitingPeriod& period) {
  const std::vector<ProcessRow> rows = arrange_blocker_tree(blocking_rows, /*collapses_waiters=*/true);
  if (rows.empty()) return std::nullopt;

  SizeLimit limit(20'000);
  PageJson shown_rows = PageJson::array();
  for (const ProcessRow& row : rows) {
    if (!limit.try_append(shown_rows, tree_row_json(row))) break;
  }
  // The rows have the queues of all causes, but they lack the end of a very long queue.
  const uint64_t listed_waiters =
      std::count_if(blocking_rows.begin(), blocking_rows.end(), std::mem_fn(&ProcessRow::is_blocked));
  return PageJson{{"at", to_unix_seconds(period.longest_queue_at)},
                  {"since", to_unix_seconds(period.time.start())},
                  {"until", to_unix_seconds(period.time.end())},
                  {"most_waiters", std::max(period.most_waiters, listed_waiters)},
                  {"omitted_rows", rows.size() - shown_rows.size()},
                  {"rows", shown_rows}};
}

}  // namespace

void add_page_trees(const PageInput& input, PageJson& data) {
  const RowTime whole = input.steps.whole();
  const EpisodeList blockers =
      input.source.episodes({whole.start(), whole.end()}, EpisodeFilter::kOnlyBlockers);
  std::vector<WaitingPeriod> periods = find_periods_in_blame(input.context);
  size_t omitted_count = add_periods_in_episodes(input, blockers, periods);
  std::stable_sort(periods.begin(), periods.end(),
                   [](const WaitingPeriod& a, const WaitingPeriod& b) { return a.lost_ms > b.lost_ms; });

  SizeLimit limit(300'000);
  PageJson trees = PageJson::array();
  std::vector<WaitingPeriod> examined;
  for (WaitingPeriod& period : periods) {
    if (examined.size() < kMaxTrees) period.time = trim_to_waiting_seconds(input.source, period);
    // A tree has all queues of its moment, so one tree can serve several causes.
    const auto shows_same_queue = [&](const WaitingPeriod& other) {
      const auto has_moment_of = [](const WaitingPeriod& a, const WaitingPeriod& b) {
        return a.time.start() <= b.longest_queue_at && b.longest_queue_at <= a.time.end();
      };
      return has_moment_of(period, other) && has_moment_of(other, period);
    };
    if (std::any_of(examined.begin(), examined.end(), shows_same_queue)) continue;
    std::optional<PageJson> tree;
    if (examined.size() < kMaxTrees) {
      examined.push_back(period);
      std::vector<std::string> warnings;
      tree = tree_json(read_blocking_rows_at(input.source, period.longest_queue_at, warnings), period);
    }
    if (!tree || !limit.try_append(trees, *tree)) ++omitted_count;
  }
  data["trees"] = std::move(trees);
  data["omitted_trees"] = omitted_count;
}

}  // namespace fastpaths
