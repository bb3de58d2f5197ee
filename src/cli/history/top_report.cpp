// Builds the output of --top. The server's activity history has a timeline, with a row for each second or for
// several seconds together. Each row's time is divided among sample groups, which are combinations of
// database, role, application, wait event and statement. This file sums that time by the columns of --by.
#include "cli/history/top_report.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "advice/all_advice.h"
#include "cli/history/requested_time.h"
#include "cli/reports/json.h"
#include "cli/text/option_values.h"
#include "cli/text/output.h"
#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

using Json = nlohmann::ordered_json;

// Whether this is the group into which the server has combined the smallest groups. All its values are
// unknown.
bool is_combined_group(const DecodedSampleGroup& group) {
  return group.backend_type.empty() && group.key.userid == 0;
}

// ---- The columns of --by ----

// The columns are always shown in this order.
enum class GroupColumn { kBlocker, kClient, kDatabase, kRole, kApplication, kWait, kQuery };
constexpr std::array<const char*, 7> kGroupColumnHeaders{"BLOCKER", "CLIENT", "DB",   "ROLE",
                                                         "APP",     "WAIT",   "QUERY"};

using GroupColumns = std::set<GroupColumn>;

GroupColumn parse_group_column(const std::string& name) {
  if (name == "db" || name == "datname" || name == "database") return GroupColumn::kDatabase;
  if (name == "role" || name == "usename" || name == "user") return GroupColumn::kRole;
  if (name == "app" || name == "application_name") return GroupColumn::kApplication;
  if (name == "wait" || name == "wait_event") return GroupColumn::kWait;
  if (name == "query") return GroupColumn::kQuery;
  if (name == "blocker") return GroupColumn::kBlocker;
  if (name == "client" || name == "host" || name == "client_host") return GroupColumn::kClient;
  throw Failure("cannot group by \"{}\": choose from query, wait, app, db, role, blocker and client", name);
}

GroupColumns parse_group_columns(const std::string& list) {
  if (list.empty()) return {GroupColumn::kQuery};
  GroupColumns columns;
  for (const std::string& name : split_list(boost::to_lower_copy(list)))
    columns.insert(parse_group_column(name));
  const bool has_client = columns.count(GroupColumn::kClient) != 0;
  for (const GroupColumn other : {GroupColumn::kBlocker, GroupColumn::kWait, GroupColumn::kQuery}) {
    if (has_client && columns.count(other) != 0)
      throw Failure(
          "--by client can be combined only with app, db and role, because hosts are sampled with those");
  }
  return columns;
}

std::string describe_blocker(const DecodedSampleGroup& group) {
  if (!group.blocker_pid)
    return group.usename.empty() ? "(unknown)" : "(other sessions of " + group.usename + ")";
  if (*group.blocker_pid == 0) return "prepared transaction";
  const std::string& name = !group.application_name.empty() ? group.application_name
                            : !group.usename.empty()        ? group.usename
                                                            : group.backend_type;
  return fmt::format("{} {}", *group.blocker_pid, name);
}

// `column` must be kClient, kDatabase, kRole or kApplication.
const std::string& name_in_column(const DecodedSampleGroup& group, GroupColumn column) {
  if (column == GroupColumn::kClient) return group.client_host;
  if (column == GroupColumn::kDatabase) return group.datname;
  if (column == GroupColumn::kRole) return group.usename;
  return group.application_name;
}

// ---- Samples from the other series ----

// The time is what other processes waited for a root blocker, and the group describes that blocker.
Samples read_blame_as_samples(const HistorySource& source, Window window) {
  const HistoryData data = source.series(window, block_type_mask({kBlameBlock, kTextBlock}));
  Samples result;
  for (const BlameGroup& root : data.blame.groups) {
    DecodedSampleGroup& group = result.groups.emplace_back();
    if (root.pid != 0 || root.root_kind == kPreparedRoot) group.blocker_pid = root.pid;
    group.key = {root.userid, root.datid, root.statement.query_id_or_hash};
    group.query_id = root.statement.query_id();
    group.datname = root.datname;
    group.usename = root.usename;
    group.application_name = root.application_name;
    group.backend_type = root.backend_type.empty() ? "unknown" : root.backend_type;
    const bool is_lock = root.wait_kind == kLockWait && root.lock_type < kLockTypeCount;
    group.wait_event_type = is_lock ? "Lock" : "Blocked";
    group.wait_event = is_lock                      ? kLockTypeNames[root.lock_type]
                       : root.wait_kind == kPinWait ? "pin"
                                                    : "other";
    if (const auto text = data.texts.find(group.key); text != data.texts.end())
      group.query = to_utf8(std::string(text->second.text), text->second.charset);
    else if (source.uses_query_labels())
      group.query_label = statement_label(group.query_id, group.key.query_id_or_hash);
  }
  for (const auto& sample : data.blame.samples) {
    const auto seconds = static_cast<uint32_t>(sample.duration_seconds);
    result.samples.push_back({sample.start_second, seconds, sample.group_index, sample.values[kBlamedMs]});
  }
  return result;
}

// The time is what the client connections spent in statements.
Samples read_clients_as_samples(const HistorySource& source, Window window) {
  const HistoryData data = source.series(window, block_type_mask({kClientBlock}));
  Samples result;
  for (const ClientGroup& client : data.clients.groups) {
    DecodedSampleGroup& group = result.groups.emplace_back();
    group.key.userid = client.userid;
    group.datname = client.datname;
    group.usename = client.usename;
    group.application_name = client.application_name;
    group.client_host = client.client_host;
  }
  for (const auto& sample : data.clients.samples) {
    const auto seconds = static_cast<uint32_t>(sample.duration_seconds);
    result.samples.push_back(
        {sample.start_second, seconds, sample.group_index, sample.values[kClientActiveMs]});
  }
  return result;
}

Samples read_samples_for(const GroupColumns& columns, const HistorySource& source, Window window,
                         std::vector<std::string>& warnings) {
  const bool is_by_blocker = columns.count(GroupColumn::kBlocker) != 0;
  if (!is_by_blocker && columns.count(GroupColumn::kClient) == 0)
    return source.samples(window, SampleResolution::kByMinute);
  const char* gap =
      describe_missing_series(source.series(window, block_type_mask({kTimelineBlock, kCounterBlock})));
  if (gap != nullptr) warnings.emplace_back(gap);
  return is_by_blocker ? read_blame_as_samples(source, window) : read_clients_as_samples(source, window);
}

// ---- Summing ----
//
// Sample groups are summed into one row if they have equal keys in all chosen columns. A key begins with a
// word such as "name" or "id" where that is needed to avoid collisions. For example, a database called
// "other" must not be summed with the combined group.

std::string statement_key(const DecodedSampleGroup& group, bool is_for_json) {
  // One text can have many query ids. A CALL statement, for example, can have an id for each set of
  // constants. JSON has a row for each id, but the table does not show ids, so it has one row for each text.
  // A truncated text is still keyed by its id, because it may be the beginning of several different
  // statements.
  const bool has_full_text = !group.query.empty() && !boost::ends_with(group.query, "...");
  if (has_full_text && !is_for_json) return "full text " + group.query;

  // The key includes the text, because two roles can have different texts for one query id.
  if (group.key.query_id_or_hash != 0)
    return fmt::format("id {} {}", group.key.query_id_or_hash, group.query);

  return is_combined_group(group) ? "combined" : "type " + group.backend_type;
}

std::string grouping_key(const DecodedSampleGroup& group, GroupColumn column, bool is_for_json) {
  if (column == GroupColumn::kQuery) return statement_key(group, is_for_json);
  if (column == GroupColumn::kWait) return describe_wait(group);
  if (column == GroupColumn::kBlocker) return describe_blocker(group);
  return is_combined_group(group) ? "other" : "name " + name_in_column(group, column);
}

struct TopRow {
  const DecodedSampleGroup* group = nullptr;  // one of the summed groups; it supplies the values to show
  uint64_t ms = 0;
  std::vector<std::string> keys;  // one for each of the chosen columns
};

// Returns the rows with the most time first.
std::vector<TopRow> sum_samples(const Samples& samples, const GroupColumns& columns, bool is_for_json) {
  std::vector<uint64_t> ms_by_group(samples.groups.size());
  for (const Samples::Sample& sample : samples.samples) ms_by_group[sample.group_index] += sample.ms;
  std::map<std::vector<std::string>, TopRow> rows_by_keys;
  for (size_t i = 0; i < samples.groups.size(); ++i) {
    const DecodedSampleGroup& group = samples.groups[i];
    std::vector<std::string> keys;
    for (const GroupColumn column : columns) keys.push_back(grouping_key(group, column, is_for_json));
    TopRow& row = rows_by_keys[keys];
    row.group = &group;
    row.ms += ms_by_group[i];
  }

  std::vector<TopRow> rows;
  rows.reserve(rows_by_keys.size());
  for (auto& [keys, row] : rows_by_keys) {
    row.keys = keys;
    if (row.ms != 0) rows.push_back(row);
  }
  std::stable_sort(rows.begin(), rows.end(), [](const TopRow& a, const TopRow& b) { return a.ms > b.ms; });
  return rows;
}

// The time that is covered by the timeline rows that overlap a window.
struct SampledTime {
  Window range{/*since=*/kMaxTimestamp, /*until=*/0};  // spans all the rows; meaningless if there are none
  int64_t seconds = 0;                                 // the total length of the rows, without gaps
};

SampledTime measure_sampled_time(const HistorySource& source, Window window) {
  SampledTime sampled;
  source.for_each_timeline_row(window, [&](const TimelineRow& row) {
    sampled.range.since = std::min(sampled.range.since, row.start());
    sampled.range.until = std::max(sampled.range.until, row.end());
    sampled.seconds += row.duration_seconds;
  });
  return sampled;
}

// ---- JSON ----

Json null_if_empty(const std::string& text) { return text.empty() ? Json(nullptr) : Json(text); }

void add_json_members(Json& object, const DecodedSampleGroup& group, GroupColumn column) {
  switch (column) {
    case GroupColumn::kBlocker:
      object["pid"] = group.blocker_pid ? Json(*group.blocker_pid) : Json(nullptr);
      object["usename"] = null_if_empty(group.usename);
      object["application_name"] = null_if_empty(group.application_name);
      break;
    case GroupColumn::kClient: object["client_host"] = null_if_empty(group.client_host); break;
    case GroupColumn::kDatabase: object["datname"] = null_if_empty(group.datname); break;
    case GroupColumn::kRole: object["usename"] = null_if_empty(group.usename); break;
    case GroupColumn::kApplication: object["application_name"] = null_if_empty(group.application_name); break;
    case GroupColumn::kWait:
      object["wait_event_type"] =
          is_combined_group(group) ? Json("Other") : null_if_empty(group.wait_event_type);
      object["wait_event"] = null_if_empty(group.wait_event);
      break;
    case GroupColumn::kQuery:
      // PostgreSQL shows a query id as a signed bigint.
      object["query_id"] = group.query_id != 0 ? Json(static_cast<int64_t>(group.query_id)) : Json(nullptr);
      object["query"] = null_if_empty(group.query);
      if (!group.query_label.empty()) object["query_label"] = group.query_label;
      break;
  }
}

std::string format_top_json(const std::vector<TopRow>& rows, const GroupColumns& columns) {
  Json array = Json::array();
  for (const TopRow& row : rows) {
    Json& object = array.emplace_back(Json::object());
    for (const GroupColumn column : columns) add_json_members(object, *row.group, column);
    object["backend_ms"] = row.ms;
  }
  return dump_json(array);
}

// ---- The table ----

std::string cell_text(const DecodedSampleGroup& group, GroupColumn column) {
  if (column == GroupColumn::kQuery) return describe_query(group);
  if (column == GroupColumn::kWait) return describe_wait(group);
  if (column == GroupColumn::kBlocker) return describe_blocker(group);
  if (is_combined_group(group)) return kOtherLabel;
  const std::string& name = name_in_column(group, column);
  return name.empty() ? "-" : name;
}

std::vector<Heading> make_headings(std::initializer_list<const char*> number_headers,
                                   const GroupColumns& columns) {
  std::vector<Heading> headings;
  for (const char* header : number_headers)
    headings.push_back({header, kAutomaticWidth, ColumnStyle::kNumber});
  for (const GroupColumn column : columns) {
    const ColumnStyle style = column == GroupColumn::kQuery ? ColumnStyle::kStatement : ColumnStyle::kText;
    headings.push_back({kGroupColumnHeaders[static_cast<size_t>(column)], kAutomaticWidth, style});
  }
  return headings;
}

std::string format_top_table(const std::vector<TopRow>& rows, const GroupColumns& columns,
                             const SampledTime& sampled, const TableLayout& layout) {
  double total_ms = 0;
  for (const TopRow& row : rows) total_ms += static_cast<double>(row.ms);

  std::vector<Cells> lines;
  for (const TopRow& row : rows) {
    const auto ms = static_cast<double>(row.ms);
    const double seconds = ms / 1000;
    const double average_backends = seconds / static_cast<double>(sampled.seconds);
    Cells& cells = lines.emplace_back();
    cells.push_back(fmt::format("{:.1f}", seconds));
    cells.push_back(fmt::format("{:.0f}%", 100 * ms / total_ms));
    cells.push_back(fmt::format("{:.2f}", average_backends));
    for (const GroupColumn column : columns) cells.push_back(cell_text(*row.group, column));
  }

  std::string caption;
  if (layout.with_header && sampled.seconds > 0)
    caption = fmt::format("{} seconds sampled {}\n\n", sampled.seconds, describe_window(sampled.range));
  return caption + format_table(make_headings({"SECONDS", "SHARE", "BACKENDS"}, columns), lines, layout);
}

// ---- Comparing two windows ----

// The windows can have different amounts of sampled time, so they are compared by their average numbers of
// backends.
struct ComparedRow {
  const DecodedSampleGroup* group = nullptr;
  uint64_t ms = 0;
  uint64_t earlier_ms = 0;
  double backends = 0;
  double earlier_backends = 0;

  double change() const { return backends - earlier_backends; }
};

// The sums of one window.
struct TopWindow {
  Samples samples;
  std::vector<TopRow> rows;  // these point into `samples`
  SampledTime sampled;

  double backends_of(const TopRow& row) const {
    return static_cast<double>(row.ms) / 1000 / static_cast<double>(std::max<int64_t>(sampled.seconds, 1));
  }
};

TopWindow read_top_window(const HistorySource& source, Window window, const GroupColumns& columns,
                          bool is_for_json, std::vector<std::string>& warnings) {
  TopWindow top;
  top.samples = read_samples_for(columns, source, window, warnings);
  top.rows = sum_samples(top.samples, columns, is_for_json);

  // A downsampled timeline row is included whole, even if only part of it is in the window.
  top.sampled = measure_sampled_time(source, window);
  const Window range = top.sampled.range;
  const bool rows_extend_beyond_window =
      window.since - range.since >= kMicrosPerSecond || range.until - window.until >= kMicrosPerSecond;
  if (top.sampled.seconds > 0 && rows_extend_beyond_window)
    warnings.push_back("that period has been downsampled, so the result covers the longer period " +
                       describe_window(range));
  return top;
}

// Returns the rows that have grown most first.
std::vector<ComparedRow> compare_windows(const TopWindow& later, const TopWindow& earlier) {
  std::map<std::vector<std::string>, ComparedRow> rows_by_keys;
  for (const TopRow& row : earlier.rows) {
    ComparedRow& compared = rows_by_keys[row.keys];
    compared.group = row.group;
    compared.earlier_ms = row.ms;
    compared.earlier_backends = earlier.backends_of(row);
  }
  for (const TopRow& row : later.rows) {
    ComparedRow& compared = rows_by_keys[row.keys];
    compared.group = row.group;
    compared.ms = row.ms;
    compared.backends = later.backends_of(row);
  }
  std::vector<ComparedRow> rows;
  rows.reserve(rows_by_keys.size());
  for (const auto& [keys, row] : rows_by_keys) rows.push_back(row);
  std::stable_sort(rows.begin(), rows.end(),
                   [](const ComparedRow& a, const ComparedRow& b) { return a.change() > b.change(); });
  return rows;
}

std::string format_comparison_json(const std::vector<ComparedRow>& rows, const GroupColumns& columns) {
  Json array = Json::array();
  for (const ComparedRow& row : rows) {
    Json& object = array.emplace_back(Json::object());
    for (const GroupColumn column : columns) add_json_members(object, *row.group, column);
    object["backend_ms"] = row.ms;
    object["before_backend_ms"] = row.earlier_ms;
    object["backends"] = row.backends;
    object["before_backends"] = row.earlier_backends;
  }
  return dump_json(array);
}

std::string format_comparison_table(const std::vector<ComparedRow>& rows, const GroupColumns& columns,
                                    const TableLayout& layout) {
  std::vector<Cells> lines;
  for (const ComparedRow& row : rows) {
    Cells& cells = lines.emplace_back();
    cells.push_back(fmt::format("{:+.2f}", row.change()));
    cells.push_back(fmt::format("{:.2f}", row.backends));
    cells.push_back(fmt::format("{:.2f}", row.earlier_backends));
    for (const GroupColumn column : columns) cells.push_back(cell_text(*row.group, column));
  }
  return format_table(make_headings({"CHANGE", "BACKENDS", "BEFORE"}, columns), lines, layout);
}

// The earlier window ends where the rows of the later one begin, so that no row counts in both.
ReportOutput report_comparison(const HistorySource& source, const TopWindow& later,
                               const GroupColumns& columns, const Options& options,
                               std::vector<std::string>& warnings) {
  if (later.sampled.seconds == 0)
    throw Failure("nothing was sampled in that window, so there is nothing to compare");
  const Window range = later.sampled.range;
  const Window earlier_window{range.since - (range.until - range.since), range.since};
  const TopWindow earlier = read_top_window(source, earlier_window, columns, options.json, warnings);
  if (earlier.sampled.seconds == 0) {
    throw Failure(
        "nothing was sampled in the window before, {}; choose a shorter or later window with --since",
        describe_window(earlier_window));
  }
  const std::vector<ComparedRow> rows = compare_windows(later, earlier);
  if (options.json) return {format_comparison_json(rows, columns), /*has_matches=*/!rows.empty(), warnings};

  const TableLayout& layout = options.listing.layout;
  const std::string caption =
      fmt::format("{} seconds sampled {}, compared with\n{} seconds sampled {}\n\n", later.sampled.seconds,
                  describe_window(range), earlier.sampled.seconds, describe_window(earlier.sampled.range));
  return {(layout.with_header ? caption : "") + format_comparison_table(rows, columns, layout),
          /*has_matches=*/!rows.empty(), warnings};
}

}  // namespace

std::string describe_query(const DecodedSampleGroup& group) {
  if (!group.query.empty()) return to_single_line(group.query);
  if (group.key.query_id_or_hash != 0) return statement_label(group.query_id, group.key.query_id_or_hash);
  if (is_combined_group(group)) return kOtherLabel;
  if (group.backend_type == kClientBackend) return "(unknown)";
  return "(" + group.backend_type + ")";
}

std::string describe_wait(const DecodedSampleGroup& group) {
  if (is_combined_group(group)) return kOtherLabel;
  if (group.wait_event.empty()) return "CPU";
  return group.wait_event_type + ":" + group.wait_event;
}

std::string identity_of_statement(const DecodedSampleGroup& group) {
  return statement_key(group, /*is_for_json=*/false);
}

std::string format_top(const HistorySource& source, Window window, const std::string& group_by,
                       const TableLayout& layout) {
  const GroupColumns columns = parse_group_columns(group_by);
  std::vector<std::string> ignored_warnings;
  const TopWindow top = read_top_window(source, window, columns, /*is_for_json=*/false, ignored_warnings);
  return format_top_table(top.rows, columns, top.sampled, layout);
}

ReportOutput report_top(const HistorySource& source, const Options& options) {
  const GroupColumns columns = parse_group_columns(options.group_by);
  auto [window, warnings] = resolve_window(source, options.since, options.until);
  const TopWindow top = read_top_window(source, window, columns, options.json, warnings);
  if (options.compare) return report_comparison(source, top, columns, options, warnings);
  const std::string text = options.json
                               ? format_top_json(top.rows, columns)
                               : format_top_table(top.rows, columns, top.sampled, options.listing.layout);
  return {text, /*has_matches=*/!top.rows.empty(), warnings};
}

}  // namespace fastpaths
