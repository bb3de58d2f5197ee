// Builds the output of --at, which lists the episodes that were in progress at one time. An episode is a
// statement, wait or idle transaction that lasted at least a second, or that blocked others. Episodes are
// converted to ProcessRows, so that they can be selected, sorted and formatted by the same code as the
// processes of a running server.
#include "cli/history/at_report.h"

#include <map>

#include "cli/history/requested_time.h"
#include "cli/reports/blocker_tree.h"
#include "cli/reports/json.h"

namespace fastpaths {
namespace {

// The default columns, in the syntax of -o.
constexpr const char* kEpisodeTableColumns = "pid,age,db,role,who=APP,wait,held_up_by,activity,query";
constexpr const char* kWideTreeColumns = "pid,who=APP,age,wait,held_up_by,activity,waits_for,query";
constexpr const char* kNarrowTreeColumns = "pid,who=APP,age,activity=STATE,query";

ProcessRow episode_to_row(const ServerInfo& server, const DecodedEpisode& episode, Timestamp time) {
  ProcessRow row(server, time);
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

}  // namespace

std::vector<ProcessRow> episodes_to_rows(const ServerInfo& server, const EpisodeList& episodes,
                                         Timestamp time) {
  std::vector<ProcessRow> rows;
  for (const DecodedEpisode& episode : episodes) rows.push_back(episode_to_row(server, episode, time));
  std::sort(rows.begin(), rows.end(), [](const ProcessRow& a, const ProcessRow& b) { return a.pid < b.pid; });
  return rows;
}

std::string format_episode_tree(std::vector<ProcessRow> rows, const ListingOptions& listing,
                                bool collapses_waiters) {
  return format_blocker_tree(arrange_blocker_tree(std::move(rows), collapses_waiters), listing,
                             kWideTreeColumns, kNarrowTreeColumns);
}

ReportOutput report_at_time(const HistorySource& source, const Options& options) {
  const ListingOptions& listing = options.listing;
  auto [time, warnings] = resolve_time(source, options.at);
  // A window of one microsecond selects the episodes that were in progress at `time`.
  const EpisodeList episodes = source.episodes({time, time + 1}, EpisodeFilter::kAll);
  if (episodes.is_incomplete)
    warnings.emplace_back("the board had no room for all episodes around that time, so some may be missing");
  std::vector<ProcessRow> rows = episodes_to_rows(source.server(), episodes, time);

  if (options.report == ReportType::kBlockers) {
    const bool is_any_blocked =
        std::any_of(rows.begin(), rows.end(), [](const ProcessRow& row) { return row.is_blocked(); });
    const bool collapses_waiters = !options.unfold;
    return {format_episode_tree(std::move(rows), listing, collapses_waiters), is_any_blocked, warnings};
  }

  rows = listing.select_and_sort(std::move(rows));
  const bool has_matches = !rows.empty();
  if (options.json)
    return {episodes_json(episodes_of_rows(rows, episodes), source.uses_query_labels()), has_matches,
            warnings};
  const auto fields = listing.fields.empty() ? parse_fields(kEpisodeTableColumns) : listing.fields;
  return {format_rows(fields, rows, listing.layout), has_matches, warnings};
}

}  // namespace fastpaths
