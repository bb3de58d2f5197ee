// See report.h.
#include "cli/reports/report.h"

#include "cli/reports/blocker_tree.h"
#include "cli/reports/caveats.h"
#include "cli/reports/history.h"
#include "cli/reports/json.h"
#include "cli/reports/metrics.h"
#include "cli/source/crashed_board.h"
#include "cli/text/terminal.h"

namespace fastpaths {
namespace {

std::vector<Field> fields_or(const Options& options, const std::string& otherwise) {
  return options.fields.empty() ? parse_fields(otherwise) : options.fields;
}

Output report_processes(const std::vector<Server>& servers, const Options& options) {
  const std::vector<Row> rows = arranged(list_rows(servers, options.as_ps && !options.json), options);
  if (options.json) return {processes_json(rows), !rows.empty(), blockers_caveat(rows)};
  const std::vector<Field> fields = fields_or(options, options.default_fields);
  const auto is_blockers = [](const Field& field) { return field.column == &find_column("blockers"); };
  return {format_rows(fields, rows, options.layout), !rows.empty(),
          std::any_of(fields.begin(), fields.end(), is_blockers) ? blockers_caveat(rows) : ""};
}

Output report_history(const std::vector<Server>& servers, const Options& options) {
  const std::vector<PastTitle> titles = history_of(arranged(list_rows(servers, false), options));
  return {options.json ? history_json(titles) : format_history(titles, options.layout), !titles.empty()};
}

Output report_blockers(const std::vector<Server>& servers, const Options& options) {
  const std::vector<Row> rows = arrange_blocker_tree(list_rows(servers, false));
  std::vector<Field> fields = fields_or(options, "pid,app,xact,age,wait,blockers,activity");
  for (Field& field : fields) field.shows_tree = false;
  fields.front().shows_tree = true;
  fields.front().heading.style = Style::kText;
  fields.front().heading.width = 0;
  return {format_rows(fields, rows, options.layout), !rows.empty(), blockers_caveat(rows)};
}

Output report_crashes(const std::vector<Server>& servers, const Options& options) {
  std::vector<Crash> crashes;
  Output output{"", false};
  for (const Server& server : servers) {
    Crash& crash = crashes.emplace_back(read_crash(server));
    crash.rows = arranged(std::move(crash.rows), options);
    output.matched |= !crash.rows.empty();
    if (options.json) continue;
    if (crashes.size() > 1) output.text += "\n";
    if (options.layout.with_header) output.text += describe_crash(crash) + "\n";
    output.text += format_rows(fields_or(options, "pid,age,xact,app,wait,args"), crash.rows, options.layout);
    if (options.fields.empty()) output.text += "\n" + format_history(history_of(crash.rows), options.layout);
  }
  if (options.json) output.text = crashes_json(crashes);
  return output;
}

}  // namespace

std::vector<Row> arranged(std::vector<Row> rows, const Options& options) {
  select_rows(rows, options.selection);
  if (options.forest_indent.empty())
    sort_rows(rows, options.sort);
  else
    arrange_forest(rows, options.sort, options.forest_indent);
  return rows;
}

Output make_report(const std::vector<Server>& servers, const Options& options) {
  switch (options.report) {
    case Report::kHistory: return report_history(servers, options);
    case Report::kBlockers: return report_blockers(servers, options);
    case Report::kMetrics: return {format_metrics(servers), true};
    case Report::kCrash: return report_crashes(servers, options);
    default: return report_processes(servers, options);
  }
}

void show(const Output& output) {
  print(output.text);
  if (!output.caveat.empty()) complain(output.caveat);
}

}  // namespace fastpaths
