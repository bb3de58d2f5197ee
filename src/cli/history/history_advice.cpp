// See past_advice.h.
#include "cli/history/history_advice.h"

#include <map>

#include "advice/incident_advice.h"
#include "cli/text/format.h"

namespace fastpaths {
namespace {

constexpr size_t kMostRows = 20;

void add_exhaustion(const HistorySource& source, Window window, std::vector<Advice>& rows) {
  const std::optional<Timestamp> at = source.last_exhaustion();
  if (!at || *at < window.since || *at >= window.until + kLongWaitTime) return;
  rows.push_back(
      {Severity::kFailing,
       "lock_table_full",
       nullptr,
       {"A statement failed with \"out of shared memory\", because the shared lock table was full. "
        "pg_fast_advice() tells who held the locks, and how far to raise "
        "max_locks_per_transaction."}});
}

const char* about_overflows(const HistorySource& source, Window window) {
  uint64_t overflows = 0;
  bool is_counted = true;
  source.for_each_timeline_row(window, [&](const TimelineRow& frame) {
    overflows += frame.values[kTimelineOverflows];
    is_counted &= frame.values[kTimelineUncountedSeconds] == 0;
  });
  if (overflows != 0)
    return format(
        "The server had %s%s. pg_fast_advice() tells whether those are the cause, and what ends them.",
        is_counted ? "" : "at least ", counted(format, overflows, "fast-path overflow"));
  return is_counted ? "Nothing overflowed, so more slots will not help. pg_fast_shared_locks tells what else "
                      "goes to the shared lock table."
                    : "Overflows were not counted.";
}

void add_lock_manager(const HistorySource& source, Window window, const Samples& samples,
                      SampleResolution resolution, std::vector<Advice>& rows) {
  std::map<int64_t, uint64_t> queued_ms;
  for (const auto& sample : samples.samples)
    if (resolution == SampleResolution::kBySecond &&
        samples.groups[sample.group_index].wait_event_type == "Lock")
      queued_ms[sample.second] += sample.ms;

  struct Loss {
    uint64_t ms = 0;
    std::map<std::string_view, uint64_t> by_query;
  } beside_queue, elsewhere;
  uint64_t longest_queue = 0;
  for (const auto& sample : samples.samples) {
    const DecodedSampleGroup& kind = samples.groups[sample.group_index];
    if (!is_on_lock_manager(kind.wait_event_type, kind.wait_event)) continue;
    const uint64_t queue = queued_ms[sample.second] / std::max<uint64_t>(sample.seconds, 1) / 1000;
    longest_queue = std::max(longest_queue, queue);
    Loss& loss = queue >= kLongQueue ? beside_queue : elsewhere;
    loss.ms += sample.ms;
    loss.by_query[kind.query_or_label()] += sample.ms;
  }
  const auto add = [&](Advice advice, const Loss& loss) {
    advice.waited_ms = loss.ms;
    advice.query = std::max_element(loss.by_query.begin(), loss.by_query.end(), [](auto& a, auto& b) {
                     return a.second < b.second;
                   })->first;
    rows.push_back(advice);
  };
  if (beside_queue.ms != 0)
    add(advise_on_deadlock_checks(beside_queue.ms, longest_queue, format), beside_queue);
  if (elsewhere.ms != 0)
    add({Severity::kWaiting,
         "shared_locks",
         nullptr,
         {format("Statements such as this one were seen waiting on LWLock:LockManager for %s. %s",
                 duration_text(format, elsewhere.ms), about_overflows(source, window))}},
        elsewhere);
}

void add_culprits(const EpisodeList& history, Window window, std::vector<Advice>& rows) {
  // The analysis, which the server shares, sorts an array of plain Episodes.
  std::vector<Episode> episodes;
  for (const DecodedEpisode& episode : history) {
    episodes.push_back(episode);
    episodes.back().query = episode.query_or_label();
  }
  std::vector<Blame> blames(2 * episodes.size());
  for_each_culprit(
      episodes.data(), episodes.size(), window, blames.data(), [] {},
      [&](const Culprit& culprit) {
        const auto name = [](std::string_view text) {
          return format("%s", std::string(text.substr(0, 255)).c_str());
        };
        const Episode& worst = *culprit.worst;
        const char* who = describe_client(
            name(worst.usename), worst.application_name.empty() ? nullptr : name(worst.application_name),
            name(worst.datname), format);
        rows.emplace_back(advise_on_culprit(culprit, nullptr, who, format)).query = worst.query;
      });
}

}  // namespace

std::vector<HistoryAdvice> advise_on_history(const HistorySource& source, Window window,
                                             const Samples& samples, SampleResolution resolution) {
  const EpisodeList episodes = source.episodes(window, EpisodeFilter::kBlockersAndBlocked);
  std::vector<Advice> rows;
  add_exhaustion(source, window, rows);
  add_lock_manager(source, window, samples, resolution, rows);
  add_culprits(episodes, window, rows);
  std::stable_sort(rows.begin(), rows.end(), is_worse);
  std::vector<HistoryAdvice> all;
  for (const Advice& row : rows)
    if (all.size() < kMostRows)
      all.push_back({std::string(kSeverityNames[static_cast<size_t>(row.severity)]), row.kind,
                     row.words.advice, std::string(row.query)});
  return all;
}

}  // namespace fastpaths
