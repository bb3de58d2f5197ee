// See moment.h.
#include "cli/history/at_report.h"

#include <map>

#include "cli/history/requested_time.h"
#include "cli/reports/blocker_tree.h"
#include "cli/reports/json.h"

namespace fastpaths {

std::vector<Row> rows_of(const Server& server, const std::vector<HistoryEpisode>& episodes, Timestamp time) {
  std::vector<Row> rows;
  for (const HistoryEpisode& episode : episodes) {
    Row& row = rows.emplace_back(server, time);
    row.pid = episode.pid;
    row.backend_type = episode.backend_type;
    row.datname = episode.datname;
    row.usename = episode.usename;
    row.application_name = episode.application_name;
    row.command = row.activity = episode.activity;
    row.blocked_since = row.since = episode.began;
    row.query_id = episode.query_id;
    if (!episode.query_or_label().empty()) row.set_query(episode.query_or_label());
    row.wait_event_type = episode.wait_event_type;
    row.wait_event = episode.wait_event;
    row.waits_for = episode.waits_for;
    row.holders = episode.holders;
    if (!episode.holders || !episode.waits_for.empty())
      row.wait_kind = is_wait_for_pins(episode.wait_event) ? kPinWait : kLockWait;
  }
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.pid < b.pid; });
  return rows;
}

std::string format_history_tree(std::vector<Row> rows, const Listing& listing, bool folds) {
  return format_blocker_tree(arrange_blocker_tree(std::move(rows), folds), listing,
                             "pid,who=APP,age,wait,held_up_by,activity,waits_for,query",
                             "pid,who=APP,age,activity=STATE,query");
}

Output report_moment(const HistorySource& source, const Request& request) {
  const Listing& listing = request.listing;
  auto [time, caveats] = resolve_moment(source, request.at);
  const Episodes episodes = source.episodes({time, time + 1}, HistorySource::kAll);
  if (episodes.is_thinned) caveats.emplace_back("the board had no room for all episodes of about that time");
  std::vector<Row> rows = rows_of(source.server(), episodes.list, time);
  if (request.report == Report::kBlockers) {
    const bool any_waits =
        std::any_of(rows.begin(), rows.end(), [](const Row& row) { return row.is_blocked(); });
    return {format_history_tree(std::move(rows), listing, !request.unfold), any_waits, caveats};
  }
  rows = listing.arranged(std::move(rows));
  if (!request.json) {
    const auto fields = listing.fields.empty()
                            ? parse_fields("pid,age,db,role,who=APP,wait,held_up_by,activity,query")
                            : listing.fields;
    return {format_rows(fields, rows, listing.layout), !rows.empty(), caveats};
  }
  std::multimap<int32_t, const HistoryEpisode*> by_pid;
  for (const HistoryEpisode& episode : episodes.list) by_pid.emplace(episode.pid, &episode);
  std::vector<HistoryEpisode> chosen;
  chosen.reserve(rows.size());
  for (const Row& row : rows) chosen.push_back(*by_pid.extract(row.pid).mapped());
  return {episodes_json(chosen, source.lacks_query_text()), !rows.empty(), caveats};
}

}  // namespace fastpaths
