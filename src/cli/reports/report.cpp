// See report.h.
#include "cli/reports/report.h"

#include <fmt/core.h>

#include "cli/ps/kernel_stats.h"
#include "cli/reports/blocker_tree.h"
#include "cli/reports/json.h"
#include "cli/reports/metrics.h"
#include "cli/text/clock.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

constexpr size_t kMinCrashQueryWidth = 60;

std::vector<Field> fields_or(const ListingOptions& listing, const std::string& otherwise) {
  return listing.fields.empty() ? parse_fields(otherwise) : listing.fields;
}

std::vector<ProcessRow> metered(std::vector<ProcessRow> rows, const ListingOptions& listing,
                                CpuMeter* meter) {
  if (meter != nullptr && listing.needs_kernel_stats()) meter->measure(rows);
  return rows;
}

ReportOutput report_processes(const LiveBoards& boards, const Options& options, CpuMeter* meter) {
  const ListingOptions& listing = options.listing;
  const std::vector<ProcessRow> rows = listing.select_and_sort(metered(
      list_processes(boards, options.json ? ProcessScope::kChildren : listing.scope()), listing, meter));
  if (options.json) return {processes_json(rows), !rows.empty(), {blockers_warning(rows)}};
  const std::vector<Field> fields = fields_or(listing, listing.default_fields);
  const auto is_blockers = [](const Field& field) {
    constexpr std::array<std::string_view, 5> kFinders{"blockers", "waits_for", "held_up_by", "candidates",
                                                       "blocks"};
    return std::count(kFinders.begin(), kFinders.end(), field.column->names) != 0;
  };
  return {format_rows(fields, rows, listing.layout),
          !rows.empty(),
          {std::any_of(fields.begin(), fields.end(), is_blockers) ? blockers_warning(rows) : ""}};
}

ReportOutput report_title_history(const LiveBoards& boards, const Options& options) {
  const ListingOptions& listing = options.listing;
  const std::vector<TimedTitle> titles =
      title_history(boards, listing.select_and_sort(list_processes(boards)));
  return {options.json ? title_history_json(titles) : format_title_history(titles, listing.layout),
          !titles.empty()};
}

ReportOutput report_blockers(const LiveBoards& boards, const Options& options, CpuMeter* meter) {
  const ListingOptions& listing = options.listing;
  std::vector<ProcessRow> rows =
      arrange_blocker_tree(metered(list_processes(boards), listing, meter), !options.unfold);
  const std::string text =
      format_blocker_tree(rows, listing, "pid,who=APP,xact,age,wait,blockers,activity,blocks,waits_for,query",
                          "pid,who=APP,xact,blocks,activity=STATE,query");
  return {text, !rows.empty(), {blockers_warning(rows)}};
}

std::string describe_crash(const ServerInfo& server, const CrashInfo& crash) {
  return fmt::format("The server of {} crashed at {}.\nFirst to die: {}\n",
                     to_printable(server.data_directory).text, format_local_time(crash.at),
                     crash.cause.empty() ? "not known" : to_printable(crash.cause).text);
}

}  // namespace

ReportOutput make_live_report(const LiveBoards& boards, const Options& options, CpuMeter* meter) {
  switch (options.report) {
    case ReportType::kTitleHistory: return report_title_history(boards, options);
    case ReportType::kBlockers: return report_blockers(boards, options, meter);
    case ReportType::kMetrics: return {format_metrics(boards), true};
    default: return report_processes(boards, options, meter);
  }
}

ReportOutput report_crashes(const CrashedBoards& boards, const Options& options) {
  const ListingOptions& listing = options.listing;
  std::vector<CrashListing> crashes;
  crashes.reserve(boards.size());
  for (const auto& board : boards)
    crashes.push_back({board.get(), listing.select_and_sort(board->processes())});
  ReportOutput output{
      "", std::any_of(crashes.begin(), crashes.end(), [](const auto& each) { return !each.rows.empty(); })};
  if (options.json) return {crashes_json(crashes), output.has_matches};
  for (const auto& [board, rows] : crashes) {
    if (board != crashes.front().board) output.text += "\n";
    if (listing.layout.with_header) output.text += describe_crash(board->server(), board->crash()) + "\n";
    std::vector<Field> fields = fields_or(listing, "pid,age,xact,app,wait,args,query");
    if (listing.fields.empty())
      fields[5].heading = {"COMMAND", 0, ColumnStyle::kText};  // whole, though it is not last
    TableLayout layout = listing.layout;
    if (listing.fields.empty()) layout.min_last_column_width = kMinCrashQueryWidth;
    output.text += format_rows(fields, rows, layout);
    if (!listing.fields.empty()) continue;
    std::vector<TimedTitle> titles;
    for (const ProcessRow& row : rows)
      for (const TimedTitle& title : board->title_history(row)) titles.push_back(title);
    output.text += "\n" + format_title_history(titles, listing.layout);
  }
  return output;
}

void print_report(const ReportOutput& output) {
  print(output.text);
  for (const std::string& warning : output.warnings)
    if (!warning.empty()) print_warning(warning);
}

std::string format_title_history(const std::vector<TimedTitle>& titles, const TableLayout& layout) {
  std::vector<Cells> lines;
  lines.reserve(titles.size());
  for (const auto& [pid, seq, title, duration] : titles)
    lines.push_back({std::to_string(pid), std::to_string(seq), format_local_time(title.since),
                     duration == kUnknown ? "-" : fmt::format("{:.3f}", static_cast<double>(duration) / 1e3),
                     title.query_id == 0 ? "-" : std::to_string(static_cast<int64_t>(title.query_id)),
                     std::string(title.activity.view())});
  return format_table({{"PID", pid_width(), ColumnStyle::kPid},
                       {"SEQ", 0, ColumnStyle::kNumber},
                       {"SINCE", 0, ColumnStyle::kText},
                       {"DURATION_MS", 0, ColumnStyle::kNumber},
                       {"QUERYID", 0, ColumnStyle::kNumber},
                       {"ACTIVITY", 0, ColumnStyle::kText}},
                      lines, layout);
}

std::string visibility_warning(const ServerInfo& server) {
  if (server.are_processes_visible() || server.visibility == ProcessVisibility::kGone) return "";
  return fmt::format("{}, so the kernel's columns are unknown: {}",
                     server.visibility == ProcessVisibility::kHidden
                         ? fmt::format("{} hides this server", platform::kSystemTerms.process_list)
                         : "this server's pids are those of its container",
                     server.data_directory);
}

std::string blockers_warning(const std::vector<ProcessRow>& rows) {
  int64_t lag = 0;
  for (const ProcessRow& row : rows) {
    if (row.finder_lacks_worker_slot)
      return "blockers are unknown: max_worker_processes leaves no slot for the worker that finds them";
    lag = std::max(lag, row.stale_blockers_age);
  }
  if (lag == 0) return "";
  return fmt::format("the blockers shown are up to {} s old", (lag - 1) / kMicrosPerSecond + 1);
}

}  // namespace fastpaths
