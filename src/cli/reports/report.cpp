// Builds the process listing and the reports of --history, --blockers and --crash. Each report reads its rows
// from the boards (the servers' shared memory segments), and formats them as a table or as JSON.
#include "cli/reports/report.h"

#include <fmt/format.h>

#include "cli/reports/blocker_tree.h"
#include "cli/reports/json.h"
#include "cli/reports/metrics.h"
#include "cli/reports/sessions.h"
#include "cli/reports/tree_table.h"
#include "cli/text/clock.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

// ---- Running servers ----

// Lists the processes. If there is a meter and the listing uses the kernel's statistics, it also measures
// their CPU usage.
std::vector<ProcessRow> list_and_measure(const LiveBoards& boards, ProcessScope scope,
                                         const ListingOptions& listing, UsageMeter* meter) {
  std::vector<ProcessRow> rows = list_processes(boards, scope);
  if (meter != nullptr && listing.needs_kernel_stats()) meter->measure(rows, listing.needs_io());
  return rows;
}

// Whether the field's values come from the blocker finder, the background worker that finds which process
// blocks which.
bool is_about_blocking(const Field& field) {
  const std::string_view name = field.column->names;
  return name == "blockers" || name == "waits_for" || name == "held_up_by" || name == "candidates" ||
         name == "blocks";
}

ReportOutput report_processes(const LiveBoards& boards, const Options& options, UsageMeter* meter) {
  const ListingOptions& listing = options.listing;
  // Like pg_fast_titles(), JSON does not list the postmaster.
  const ProcessScope scope = options.json ? ProcessScope::kChildren : listing.scope();
  const std::vector<ProcessRow> rows =
      listing.select_and_sort(list_and_measure(boards, scope, listing, meter));
  if (options.json) return {processes_json(rows), /*has_matches=*/!rows.empty(), {blockers_warning(rows)}};

  const std::vector<Field> fields =
      listing.fields.empty() ? parse_fields(listing.default_fields) : listing.fields;
  ReportOutput output{format_rows(fields, rows, listing.layout), /*has_matches=*/!rows.empty()};
  if (std::any_of(fields.begin(), fields.end(), is_about_blocking))
    output.warnings.push_back(blockers_warning(rows));
  return output;
}

ReportOutput report_title_history(const LiveBoards& boards, const Options& options) {
  const std::vector<ProcessRow> rows = options.listing.select_and_sort(list_processes(boards));
  const std::vector<TimedTitle> titles = title_history(boards, rows);
  if (options.json) return {title_history_json(titles), /*has_matches=*/!titles.empty()};
  return {format_title_history(titles, options.listing.layout), /*has_matches=*/!titles.empty()};
}

ReportOutput report_blockers(const LiveBoards& boards, const Options& options, UsageMeter* meter) {
  std::vector<ProcessRow> rows = list_blocking_rows(boards);
  if (meter != nullptr && options.listing.needs_kernel_stats())
    meter->measure(rows, options.listing.needs_io());
  const std::vector<ProcessRow> tree =
      arrange_blocker_tree(std::move(rows), /*collapses_waiters=*/!options.unfold);
  const std::string text = format_blocker_tree(tree, options.listing, kLiveTreeFields);
  return {text, /*has_matches=*/!tree.empty(), {blockers_warning(tree)}};
}

// ---- Crashed servers ----

std::string describe_crash(const CrashedBoard& board) {
  const CrashInfo& crash = board.crash();
  const std::string cause = crash.cause.empty() ? "not known" : to_printable(crash.cause).text;
  return fmt::format("The server of {} crashed at {}.\nFirst to die: {}\n",
                     to_printable(board.server().data_directory).text, format_local_time(crash.time), cause);
}

// The table of --crash if the user has not chosen the columns.
std::string format_default_crash_table(const std::vector<ProcessRow>& rows, TableLayout layout) {
  constexpr size_t kMinStatementWidth = 60;
  std::vector<Field> fields = parse_fields("pid,age,xact,private,app,wait,args,query");
  // ps truncates the command unless it is the last column. Here it is shown in full.
  for (Field& field : fields) {
    if (field.heading.style != ColumnStyle::kCommand) continue;
    field.heading.style = ColumnStyle::kText;
    field.heading.width = kAutomaticWidth;
  }
  layout.min_last_column_width = kMinStatementWidth;
  return format_rows(fields, rows, layout);
}

// Formats one crash: a heading, the table of processes, and their latest process titles. The titles are left
// out if the user has chosen the columns.
std::string format_crash(const CrashListing& crash, const std::string& memory,
                         const ListingOptions& listing) {
  const std::string heading = listing.layout.with_header ? describe_crash(*crash.board) + memory + "\n" : "";
  if (!listing.fields.empty()) return heading + format_rows(listing.fields, crash.rows, listing.layout);

  const std::string table = format_default_crash_table(crash.rows, listing.layout);
  std::vector<TimedTitle> titles;
  for (const ProcessRow& row : crash.rows)
    for (const TimedTitle& title : crash.board->title_history(row)) titles.push_back(title);
  return heading + table + "\n" + format_title_history(titles, listing.layout);
}

}  // namespace

std::vector<ProcessRow> list_blocking_rows(const LiveBoards& boards) {
  std::vector<ProcessRow> rows;
  for (const auto& board : boards) {
    std::vector<ProcessRow> server_rows =
        board->with_consistent_queues(board->processes(ProcessScope::kChildren));
    std::move(server_rows.begin(), server_rows.end(), std::back_inserter(rows));
  }
  std::stable_sort(rows.begin(), rows.end(),
                   [](const ProcessRow& a, const ProcessRow& b) { return a.pid < b.pid; });
  return rows;
}

ReportOutput make_live_report(const LiveBoards& boards, const Options& options, UsageMeter* meter) {
  switch (options.report) {
    case ReportType::kTitleHistory: return report_title_history(boards, options);
    case ReportType::kBlockers: return report_blockers(boards, options, meter);
    case ReportType::kSessions: return report_live_sessions(boards, options);
    case ReportType::kMetrics: return {format_metrics(boards), /*has_matches=*/true};
    default: return report_processes(boards, options, meter);
  }
}

ReportOutput report_crashes(const CrashedBoards& boards, const Options& options,
                            std::string (*describe_memory)(const CrashedBoard&, const Options&)) {
  std::vector<CrashListing> crashes;
  bool has_matches = false;
  for (const auto& board : boards) {
    crashes.push_back({board.get(), options.listing.select_and_sort(board->processes())});
    if (!crashes.back().rows.empty()) has_matches = true;
  }
  if (options.json) return {crashes_json(crashes), has_matches};

  std::string text;
  for (size_t i = 0; i < crashes.size(); ++i) {
    if (i > 0) text += "\n";
    text += format_crash(crashes[i], describe_memory(*crashes[i].board, options), options.listing);
  }
  return {text, has_matches};
}

void print_report(const ReportOutput& output) {
  print(output.text);
  for (const std::string& warning : output.warnings)
    if (!warning.empty()) print_warning(warning);
}

std::string format_title_history(const std::vector<TimedTitle>& titles, const TableLayout& layout) {
  const std::vector<Heading> headings{{"PID", pid_width(), ColumnStyle::kPid},
                                      {"SEQ", kAutomaticWidth, ColumnStyle::kNumber},
                                      {"SINCE", kAutomaticWidth, ColumnStyle::kText},
                                      {"DURATION_MS", kAutomaticWidth, ColumnStyle::kNumber},
                                      {"QUERYID", kAutomaticWidth, ColumnStyle::kNumber},
                                      {"ACTIVITY", kAutomaticWidth, ColumnStyle::kText}};
  std::vector<Cells> lines;
  lines.reserve(titles.size());
  for (const auto& [pid, seq, title, duration] : titles) {
    const std::string duration_ms =
        duration == kUnknown ? "-" : fmt::format("{:.3f}", static_cast<double>(duration) / 1e3);
    const std::string query_id =
        title.query_id == 0 ? "-" : std::to_string(static_cast<int64_t>(title.query_id));
    lines.push_back({std::to_string(pid), std::to_string(seq), format_local_time(title.since), duration_ms,
                     query_id, std::string(title.activity.view())});
  }
  return format_table(headings, lines, layout);
}

std::string visibility_warning(const ServerInfo& server) {
  if (server.are_processes_visible() || server.visibility == ProcessVisibility::kGone) return "";
  const std::string reason = server.visibility == ProcessVisibility::kHidden
                                 ? fmt::format("{} hides this server", platform::kSystemTerms.process_list)
                                 : "this server's pids are those of its container";
  return fmt::format("{}, so the kernel's columns are unknown: {}", reason, server.data_directory);
}

std::string blockers_warning(const std::vector<ProcessRow>& rows) {
  int64_t max_age = 0;
  for (const ProcessRow& row : rows) {
    if (row.is_finder_missing)
      return "blockers are unknown: the worker that finds them is not running, perhaps because "
             "max_worker_processes is too low";
    max_age = std::max(max_age, row.stale_blockers_age_micros);
  }
  if (max_age == 0) return "";
  const int64_t seconds_rounded_up = (max_age - 1) / kMicrosPerSecond + 1;
  return fmt::format("the blockers shown are up to {} s old", seconds_rounded_up);
}

}  // namespace fastpaths
