// Finds three kinds of problem in the server's activity history: a full shared lock table, waits on
// LWLock:LockManager, and clients that blocked others. The history has a timeline with a row of totals for
// each second, samples of what the processes were doing, and episodes (long or blocking statements, waits and
// idle transactions).
#include "cli/history/history_advice.h"

#include <map>

#include "advice/incident_advice.h"
#include "cli/text/advice_format.h"

namespace fastpaths {
namespace {

constexpr size_t kMaxAdviceRows = 20;

// ---- A full shared lock table ----

void add_full_lock_table_advice(const HistorySource& source, Window window, std::vector<Advice>& rows) {
  // A failure in the second after the window counts too, because the timeline of a running server does not
  // yet have the current second.
  const std::optional<Timestamp> failed_at = source.last_exhaustion();
  if (!failed_at || *failed_at < window.since || *failed_at >= window.until + kMicrosPerSecond) return;
  const char* text =
      "A statement failed with \"out of shared memory\", because the shared lock table was full. "
      "pg_fast_advice() shows who held the locks, and how far to raise max_locks_per_transaction.";
  rows.push_back({Severity::kFailing, "lock_table_full", /*object=*/nullptr, {text}});
}

// ---- Waits on LWLock:LockManager ----

// Time that was spent on LWLock:LockManager.
struct LockManagerWaits {
  uint64_t total_ms = 0;
  std::map<std::string_view, uint64_t> ms_by_query;
};

// Returns the advice with two members set: the total time, and the statement that waited longest. `waits`
// must not be empty.
Advice with_query_and_wait_time(Advice advice, const LockManagerWaits& waits) {
  const auto has_less_time = [](const auto& a, const auto& b) { return a.second < b.second; };
  advice.query = std::max_element(waits.ms_by_query.begin(), waits.ms_by_query.end(), has_less_time)->first;
  advice.waited_ms = waits.total_ms;
  return advice;
}

// Returns the part of the advice that says whether fast-path overflows can have caused the waits. An overflow
// is a lock request that found no free fast-path slot, and so went to the shared lock table.
const char* describe_overflows(const HistorySource& source, Window window) {
  uint64_t overflows = 0;
  bool is_count_complete = true;
  source.for_each_timeline_row(window, [&](const TimelineRow& row) {
    overflows += row.values[kTimelineOverflows];
    if (row.values[kTimelineUncountedSeconds] != 0) is_count_complete = false;
  });
  if (overflows != 0)
    return format_advice_text(
        "The server had %s%s. pg_fast_advice() shows whether they caused the waits, and how to prevent them.",
        is_count_complete ? "" : "at least ",
        count_with_noun(format_advice_text, overflows, "fast-path overflow"));
  if (!is_count_complete) return "Overflows were not counted.";
  return "Nothing overflowed, so more fast-path slots will not help. pg_fast_shared_locks shows which other "
         "requests go to the shared lock table.";
}

// Returns the time that processes were blocked on heavyweight locks in each timeline row. The key is the
// second at which the row starts.
std::map<int64_t, uint64_t> sum_blocked_ms_by_second(const Samples& samples) {
  std::map<int64_t, uint64_t> blocked_ms;
  for (const Samples::Sample& sample : samples.samples) {
    if (samples.groups[sample.group_index].wait_event_type == "Lock")
      blocked_ms[sample.start_second] += sample.ms;
  }
  return blocked_ms;
}

// Waits that coincide with a long lock queue are attributed to the deadlock checks of the queued processes.
// They get a separate row of advice.
void add_lock_manager_advice(const HistorySource& source, Window window, const Samples& samples,
                             SampleResolution resolution, std::vector<Advice>& rows) {
  // Sums by the minute do not show whether a wait coincided with a queue, so no queue is assumed for them.
  std::map<int64_t, uint64_t> blocked_ms;
  if (resolution == SampleResolution::kBySecond) blocked_ms = sum_blocked_ms_by_second(samples);

  LockManagerWaits during_long_queue;
  LockManagerWaits other_waits;
  uint64_t longest_queue = 0;
  for (const Samples::Sample& sample : samples.samples) {
    const DecodedSampleGroup& group = samples.groups[sample.group_index];
    if (!is_lock_manager_wait(group.wait_event_type, group.wait_event)) continue;
    const uint64_t row_length_ms = std::max<uint64_t>(sample.duration_seconds, 1) * 1000;
    const uint64_t average_queue_length = blocked_ms[sample.start_second] / row_length_ms;
    longest_queue = std::max(longest_queue, average_queue_length);
    LockManagerWaits& waits = average_queue_length >= kLongLockQueue ? during_long_queue : other_waits;
    waits.total_ms += sample.ms;
    waits.ms_by_query[group.query_or_label()] += sample.ms;
  }

  if (during_long_queue.total_ms != 0) {
    const Advice advice =
        advise_on_deadlock_checks(during_long_queue.total_ms, longest_queue, format_advice_text);
    rows.push_back(with_query_and_wait_time(advice, during_long_queue));
  }
  if (other_waits.total_ms != 0) {
    const char* text = format_advice_text(
        "Statements such as this one were seen waiting on LWLock:LockManager for %s. %s",
        duration_text(format_advice_text, other_waits.total_ms), describe_overflows(source, window));
    const Advice advice{Severity::kWaiting, "shared_locks", /*object=*/nullptr, {text}};
    rows.push_back(with_query_and_wait_time(advice, other_waits));
  }
}

// ---- Clients that blocked others ----

std::string truncate_name(std::string_view name) {
  constexpr size_t kMaxNameBytes = 255;  // only a damaged or edited history has longer names
  return std::string(name.substr(0, kMaxNameBytes));
}

const char* describe_client_of(const Episode& episode) {
  const std::string role = truncate_name(episode.usename);
  const std::string application = truncate_name(episode.application_name);
  const std::string database = truncate_name(episode.datname);
  return describe_client(role.c_str(), application.empty() ? nullptr : application.c_str(), database.c_str(),
                         format_advice_text);
}

void add_blocker_advice(const EpisodeList& decoded_episodes, Window window, std::vector<Advice>& rows) {
  // The analysis is shared with the server, and needs an array of plain Episodes that it may reorder.
  std::vector<Episode> episodes;
  for (const DecodedEpisode& episode : decoded_episodes) {
    episodes.push_back(episode);
    episodes.back().query = episode.query_or_label();
  }
  // for_each_blocking_client() needs room for two elements for each episode.
  std::vector<BlockedTime> workspace(2 * episodes.size());
  const auto ignore_interrupts = [] {};  // only the server has interrupts to check for
  const auto add_row = [&](const BlockingClient& client) {
    Advice advice = advise_on_blocking_client(client, /*object=*/nullptr, describe_client_of(*client.worst),
                                              format_advice_text);
    advice.query = client.worst->query;
    rows.push_back(advice);
  };
  for_each_blocking_client(episodes.data(), episodes.size(), window, workspace.data(), ignore_interrupts,
                           add_row);
}

}  // namespace

std::vector<HistoryAdvice> advise_on_history(const HistorySource& source, Window window,
                                             const Samples& samples, SampleResolution resolution) {
  // This list must outlive `rows`, which point to its statement texts.
  const EpisodeList episodes = source.episodes(window, EpisodeFilter::kBlockersAndBlocked);
  std::vector<Advice> rows;
  add_full_lock_table_advice(source, window, rows);
  add_lock_manager_advice(source, window, samples, resolution, rows);
  add_blocker_advice(episodes, window, rows);
  std::stable_sort(rows.begin(), rows.end(), is_worse);

  std::vector<HistoryAdvice> result;
  for (const Advice& row : rows) {
    if (result.size() == kMaxAdviceRows) break;
    HistoryAdvice& copy = result.emplace_back();
    copy.severity = kSeverityNames[static_cast<size_t>(row.severity)];
    copy.kind = row.kind;
    copy.advice = row.text.advice;
    copy.query = row.query;
  }
  return result;
}

}  // namespace fastpaths
