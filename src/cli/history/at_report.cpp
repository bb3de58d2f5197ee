// Builds the output of --at, which lists the episodes that were in progress at one time. An episode is a
// statement, wait or idle transaction that lasted at least a second, or that blocked others. Episodes are
// converted to ProcessRows, so that they can be selected, sorted and formatted by the same code as the
// processes of a running server. The tree of --blockers comes from a sample of the lock queues, if one was
// kept.
#include "cli/history/at_report.h"

#include <map>
#include <set>

#include "cli/history/requested_time.h"
#include "cli/reports/blocker_tree.h"
#include "cli/reports/json.h"
#include "cli/reports/sessions.h"
#include "cli/reports/tree_table.h"
#include "cli/source/queue_rows.h"
#include "cli/text/clock.h"
#include "cli/text/output.h"
#include "limits/process_memory.h"

namespace fastpaths {
namespace {

// The default columns, in the syntax of -o.
constexpr const char* kEpisodeTableColumns = "pid,age,db,role,who=APP,wait,held_up_by,activity,query";

ProcessRow episode_to_row(const ServerInfo& server, const DecodedEpisode& episode, Timestamp time) {
  ProcessRow row(server, time);
  row.is_from_history = true;
  row.pid = episode.pid;
  row.backend_type = episode.backend_type;
  row.datname = episode.datname;
  row.usename = episode.usename;
  row.application_name = episode.application_name;
  row.command = episode.activity;
  row.activity = episode.activity;
  row.activity_since = episode.began;
  row.query_id = episode.query_id;
  if (!episode.query_or_label().empty()) row.set_query(std::string(episode.query_or_label()));
  row.wait_event_type = episode.wait_event_type;
  row.wait_event = episode.wait_event;
  row.blocked_since = episode.began;
  row.waits_for = episode.waits_for;
  row.blockers = episode.blocker_pids();

  // An episode does not store its WaitKind. It was blocked if it says what it waited for, or if its blockers
  // are unknown, which happens only in a wait for a lock or a pin.
  const bool was_blocked = !episode.waits_for.empty() || !episode.are_blockers_known;
  if (was_blocked) row.wait_kind = is_buffer_pin_wait(episode.wait_event) ? kPinWait : kLockWait;
  return row;
}

// Returns the episodes that the rows were made from, in the order of the rows.
std::vector<DecodedEpisode> episodes_of_rows(const std::vector<ProcessRow>& rows,
                                             const EpisodeList& episodes) {
  // A pid can have several episodes at one time if the system clock was set back. Each is used only once.
  std::multimap<int32_t, const DecodedEpisode*> unused_by_pid;
  for (const DecodedEpisode& episode : episodes) unused_by_pid.emplace(episode.pid, &episode);

  std::vector<DecodedEpisode> result;
  result.reserve(rows.size());
  for (const ProcessRow& row : rows) {
    const auto entry = unused_by_pid.find(row.pid);
    result.push_back(*entry->second);
    unused_by_pid.erase(entry);
  }
  return result;
}

std::vector<ProcessRow> episodes_to_rows(const ServerInfo& server, const EpisodeList& episodes,
                                         Timestamp time) {
  std::vector<ProcessRow> rows;
  for (const DecodedEpisode& episode : episodes) rows.push_back(episode_to_row(server, episode, time));
  std::sort(rows.begin(), rows.end(), [](const ProcessRow& a, const ProcessRow& b) { return a.pid < b.pid; });
  return rows;
}

void add_private_memory(const HistorySource& source, Timestamp time, std::vector<ProcessRow>& rows) {
  const HistoryData data =
      source.series({time - 2 * kMemoryRecordInterval, time + 1}, block_type_mask({kMemoryBlock}));
  std::map<int32_t, int64_t> bytes_by_pid;
  for (const ProcessSize& size : find_process_sizes(data.memory, time + 1)) {
    if (is_current_at(size, time)) bytes_by_pid[size.group->pid] = static_cast<int64_t>(size.private_bytes);
  }
  for (ProcessRow& row : rows) {
    if (const auto found = bytes_by_pid.find(row.pid); found != bytes_by_pid.end())
      row.sampled_private_bytes = found->second;
  }
}

constexpr const char* kMissingEpisodesWarning =
    "the board had no room for all episodes around that time, so some may be missing";

// Returns the processes of the sample. If the sample had no room for all waiters, the episodes supply the
// others.
std::vector<ProcessRow> rows_of_queues(const HistorySource& source, const QueueSample& queues, Timestamp time,
                                       std::vector<std::string>& warnings) {
  std::vector<ProcessRow> rows = queues_to_rows(source.server(), queues, time, source.uses_query_labels());
  const QueueSnapshot& snapshot = queues.snapshot;
  const bool was_seen_only_once = snapshot.confirmed_until == snapshot.taken_at;
  if (was_seen_only_once) {
    warnings.push_back(fmt::format("the queues were changing quickly, so this is the nearest sample, from {}",
                                   format_local_time(snapshot.taken_at)));
  }
  if (snapshot.omitted_count == 0) return rows;

  std::set<int32_t> sampled_pids;
  for (const ProcessRow& row : rows) sampled_pids.insert(row.pid);
  size_t missing_count = snapshot.omitted_count;
  const EpisodeList episodes = source.episodes({time, time + 1}, EpisodeFilter::kAll);
  for (ProcessRow& row : episodes_to_rows(source.server(), episodes, time)) {
    if (!row.is_blocked() || sampled_pids.count(row.pid) != 0) continue;
    rows.push_back(std::move(row));
    missing_count -= std::min<size_t>(missing_count, 1);
  }
  if (missing_count != 0) {
    warnings.push_back(fmt::format("{} processes were blocked, but the history had no room for {} of them",
                                   snapshot.blocked_count, missing_count));
  }
  return rows;
}

std::vector<ProcessRow> complete_rows_of_episodes(const HistorySource& source, const EpisodeList& episodes,
                                                  Timestamp time, std::vector<std::string>& warnings) {
  if (episodes.is_incomplete) warnings.emplace_back(kMissingEpisodesWarning);
  std::vector<ProcessRow> rows = episodes_to_rows(source.server(), episodes, time);
  add_private_memory(source, time, rows);
  return rows;
}

// A window of one microsecond selects the episodes that were in progress at `time`.
EpisodeList episodes_at(const HistorySource& source, Timestamp time) {
  return source.episodes({time, time + 1}, EpisodeFilter::kAll);
}

ReportOutput report_blockers_at(const HistorySource& source, Timestamp time, const ListingOptions& listing,
                                bool collapses_waiters) {
  std::vector<std::string> warnings;
  std::vector<ProcessRow> rows = read_blocking_rows_at(source, time, warnings);
  const bool is_any_blocked =
      std::any_of(rows.begin(), rows.end(), [](const ProcessRow& row) { return row.is_blocked(); });
  const std::string tree =
      format_blocker_tree(arrange_blocker_tree(std::move(rows), collapses_waiters), listing, kPastTreeFields);
  return {tree, is_any_blocked, warnings};
}

}  // namespace

std::vector<ProcessRow> read_episode_rows_at(const HistorySource& source, Timestamp time,
                                             std::vector<std::string>& warnings) {
  const TemporaryMemoryScope scope;
  return complete_rows_of_episodes(source, episodes_at(source, time), time, warnings);
}

std::vector<ProcessRow> read_blocking_rows_at(const HistorySource& source, Timestamp time,
                                              std::vector<std::string>& warnings) {
  const TemporaryMemoryScope scope;
  const std::optional<QueueSample> queues = source.queues_at(time);
  return queues ? rows_of_queues(source, *queues, time, warnings)
                : read_episode_rows_at(source, time, warnings);
}

ReportOutput report_at_time(const HistorySource& source, const Options& options) {
  const ListingOptions& listing = options.listing;
  auto [time, warnings] = resolve_time(source, options.at);
  if (options.report != ReportType::kProcesses) {
    ReportOutput output =
        options.report == ReportType::kSessions
            ? report_sampled_sessions(source, time, options)
            : report_blockers_at(source, time, listing, /*collapses_waiters=*/!options.unfold);
    output.warnings.insert(output.warnings.begin(), warnings.begin(), warnings.end());
    return output;
  }

  const EpisodeList episodes = episodes_at(source, time);
  const std::vector<ProcessRow> rows =
      listing.select_and_sort(complete_rows_of_episodes(source, episodes, time, warnings));
  const bool has_matches = !rows.empty();
  if (options.json)
    return {episodes_json(episodes_of_rows(rows, episodes), source.uses_query_labels()), has_matches,
            warnings};
  const auto fields = listing.fields.empty() ? parse_fields(kEpisodeTableColumns) : listing.fields;
  return {format_rows(fields, rows, listing.layout), has_matches, warnings};
}

}  // namespace fastpaths
