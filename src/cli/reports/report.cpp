// See report.h.
#include "cli/reports/report.h"

#include <fmt/core.h>

#include "cli/reports/blocker_tree.h"
#include "cli/reports/caveats.h"
#include "cli/reports/json.h"
#include "cli/reports/metrics.h"
#include "cli/reports/title_history.h"
#include "cli/text/clock.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

constexpr size_t kMinCrashQueryWidth = 60;

std::vector<Field> fields_or(const Listing& listing, const std::string& otherwise) {
  return listing.fields.empty() ? parse_fields(otherwise) : listing.fields;
}

std::vector<Row> metered(std::vector<Row> rows, const Listing& listing, CpuMeter* meter) {
  if (meter != nullptr && listing.needs_kernel()) meter->measure(rows);
  return rows;
}

Output report_processes(const Sources& sources, const Request& request, CpuMeter* meter) {
  const Listing& listing = request.listing;
  const std::vector<Row> rows = listing.arranged(
      metered(list_rows(sources, request.json ? Wanted{} : listing.wanted()), listing, meter));
  if (request.json) return {processes_json(rows), !rows.empty(), {blockers_caveat(rows)}};
  const std::vector<Field> fields = fields_or(listing, listing.default_fields);
  const auto is_blockers = [](const Field& field) {
    constexpr std::array<std::string_view, 5> kFinders{"blockers", "waits_for", "held_up_by", "candidates",
                                                       "blocks"};
    return std::count(kFinders.begin(), kFinders.end(), field.column->names) != 0;
  };
  return {format_rows(fields, rows, listing.layout),
          !rows.empty(),
          {std::any_of(fields.begin(), fields.end(), is_blockers) ? blockers_caveat(rows) : ""}};
}

Output report_title_history(const Sources& sources, const Request& request) {
  const Listing& listing = request.listing;
  const std::vector<TimedTitle> titles = titles_of(sources, listing.arranged(list_rows(sources)));
  return {request.json ? title_history_json(titles) : format_title_history(titles, listing.layout),
          !titles.empty()};
}

Output report_blockers(const Sources& sources, const Request& request, CpuMeter* meter) {
  const Listing& listing = request.listing;
  std::vector<Row> rows = arrange_blocker_tree(metered(list_rows(sources), listing, meter), !request.unfold);
  const std::string text =
      format_blocker_tree(rows, listing, "pid,who=APP,xact,age,wait,blockers,activity,blocks,waits_for,query",
                          "pid,who=APP,xact,blocks,activity=STATE,query");
  return {text, !rows.empty(), {blockers_caveat(rows)}};
}

std::string describe_crash(const Server& server, const Crash& crash) {
  return fmt::format("The server of {} crashed at {}.\nFirst to die: {}\n",
                     printable(server.data_directory).text, local_time(crash.at),
                     crash.cause.empty() ? "not known" : printable(crash.cause).text);
}

Output report_crashes(const Sources& sources, const Request& request) {
  const Listing& listing = request.listing;
  std::vector<CrashListing> crashes;
  for (const auto& source : sources)
    if (const std::optional<Crash> crash = source->crash())
      crashes.push_back({source.get(), *crash, listing.arranged(source->processes({}))});
  Output output{
      "", std::any_of(crashes.begin(), crashes.end(), [](const auto& each) { return !each.rows.empty(); })};
  if (request.json) return {crashes_json(crashes), output.matched};
  for (const auto& [source, crash, rows] : crashes) {
    if (source != crashes.front().source) output.text += "\n";
    if (listing.layout.with_header) output.text += describe_crash(source->server(), crash) + "\n";
    std::vector<Field> fields = fields_or(listing, "pid,age,xact,app,wait,args,query");
    if (listing.fields.empty())
      fields[5].heading = {"COMMAND", 0, Style::kText};  // whole, though it is not last
    TableLayout layout = listing.layout;
    if (listing.fields.empty()) layout.least_last_width = kMinCrashQueryWidth;
    output.text += format_rows(fields, rows, layout);
    if (listing.fields.empty())
      output.text += "\n" + format_title_history(titles_of(sources, rows), listing.layout);
  }
  return output;
}

}  // namespace

Output make_report(const Sources& sources, const Request& request, CpuMeter* meter) {
  switch (request.report) {
    case Report::kTitleHistory: return report_title_history(sources, request);
    case Report::kBlockers: return report_blockers(sources, request, meter);
    case Report::kMetrics: return {format_metrics(sources), true};
    case Report::kCrash: return report_crashes(sources, request);
    default: return report_processes(sources, request, meter);
  }
}

void show(const Output& output) {
  print(output.text);
  for (const std::string& caveat : output.caveats)
    if (!caveat.empty()) print_warning(caveat);
}

}  // namespace fastpaths
