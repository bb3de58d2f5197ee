// See moment.h.
#include "cli/history/at_report.h"

#include <map>

#include "cli/history/requested_time.h"
#include "cli/reports/blocker_tree.h"
#include "cli/reports/json.h"

namespace fastpaths {

std::vector<ProcessRow> episodes_to_rows(const ServerInfo& server, const EpisodeList& episodes,
                                         Timestamp time) {
  std::vector<ProcessRow> rows;
  for (const DecodedEpisode& episode : episodes) {
    ProcessRow& row = rows.emplace_back(server, time);
    row.pid = episode.pid;
    row.backend_type = episode.backend_type;
    row.datname = episode.datname;
    row.usename = episode.usename;
    row.application_name = episode.application_name;
    row.command = row.activity = episode.activity;
    row.blocked_since = row.activity_since = episode.began;
    row.query_id = episode.query_id;
    if (!episode.query_or_label().empty()) row.set_query(std::string(episode.query_or_label()));
    row.wait_event_type = episode.wait_event_type;
    row.wait_event = episode.wait_event;
    row.waits_for = episode.waits_for;
    row.blockers = episode.blocker_pids();
    if (!episode.are_blockers_known || !episode.waits_for.empty())
      row.wait_kind = is_wait_for_pins(episode.wait_event) ? kPinWait : kLockWait;
  }
  std::sort(rows.begin(), rows.end(), [](const ProcessRow& a, const ProcessRow& b) { return a.pid < b.pid; });
  return rows;
}

std::string format_episode_tree(std::vector<ProcessRow> rows, const ListingOptions& listing,
                                bool collapses_waiters) {
  return format_blocker_tree(arrange_blocker_tree(std::move(rows), collapses_waiters), listing,
                             "pid,who=APP,age,wait,held_up_by,activity,waits_for,query",
                             "pid,who=APP,age,activity=STATE,query");
}

ReportOutput report_at_time(const HistorySource& source, const Options& options) {
  const ListingOptions& listing = options.listing;
  auto [time, warnings] = resolve_time(source, options.at);
  const EpisodeList episodes = source.episodes({time, time + 1}, EpisodeFilter::kAll);
  if (episodes.is_incomplete)
    warnings.emplace_back("the board had no room for all episodes of about that time");
  std::vector<ProcessRow> rows = episodes_to_rows(source.server(), episodes, time);
  if (options.report == ReportType::kBlockers) {
    const bool any_waits =
        std::any_of(rows.begin(), rows.end(), [](const ProcessRow& row) { return row.is_blocked(); });
    return {format_episode_tree(std::move(rows), listing, !options.unfold), any_waits, warnings};
  }
  rows = listing.select_and_sort(std::move(rows));
  if (!options.json) {
    const auto fields = listing.fields.empty()
                            ? parse_fields("pid,age,db,role,who=APP,wait,held_up_by,activity,query")
                            : listing.fields;
    return {format_rows(fields, rows, listing.layout), !rows.empty(), warnings};
  }
  std::multimap<int32_t, const DecodedEpisode*> by_pid;
  for (const DecodedEpisode& episode : episodes) by_pid.emplace(episode.pid, &episode);
  std::vector<DecodedEpisode> chosen;
  chosen.reserve(rows.size());
  for (const ProcessRow& row : rows) chosen.push_back(*by_pid.extract(row.pid).mapped());
  return {episodes_json(chosen, source.lacks_query_text()), !rows.empty(), warnings};
}

}  // namespace fastpaths
