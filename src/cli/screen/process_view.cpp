// Lists the working processes first, and sums up the idle ones. A narrow terminal gets fewer columns, so that
// the statement always has room.
#include "cli/screen/process_view.h"

#include <boost/algorithm/string/predicate.hpp>

#include "cli/reports/tree_table.h"
#include "cli/source/reported_states.h"
#include "cli/text/clock.h"

namespace fastpaths {
namespace {

// ---- Columns ----

struct OptionalField {
  const char* name;  // in the syntax of -o
  size_t min_screen_width;
  bool is_in_history;
};

const std::vector<std::vector<OptionalField>>& column_sets() {
  static const std::vector<std::vector<OptionalField>> sets{{{"pid", 0, true},
                                                             {"pcpu", 100, false},
                                                             {"age", 0, true},
                                                             {"xact", 100, false},
                                                             {"blocks", 120, false},
                                                             {"db:10", 120, true},
                                                             {"role:10", 140, true},
                                                             {"client:15", 175, false},
                                                             {"private", 175, true},
                                                             {"who:10=APP", 0, true},
                                                             {"wait_or_activity:19", 0, true},
                                                             {"query", 0, true}},
                                                            {{"pid", 0, true},
                                                             {"db:10", 0, true},
                                                             {"role:10", 0, true},
                                                             {"who:12=APP", 0, true},
                                                             {"client:15", 0, false},
                                                             {"age", 110, true},
                                                             {"wait_or_activity:19", 130, true},
                                                             {"query", 0, true}},
                                                            {{"pid", 0, true},
                                                             {"pcpu", 0, false},
                                                             {"private", 0, true},
                                                             {"read_rate", 0, false},
                                                             {"write_rate", 0, false},
                                                             {"temp", 0, false},
                                                             {"who:10=APP", 100, true},
                                                             {"wait_or_activity:19", 120, true},
                                                             {"query", 0, true}}};
  return sets;
}
constexpr size_t kResourceColumnSet = 2;

// ---- Rows ----

// The search ignores case, and does not depend on which columns are shown.
bool matches_filter(const ProcessRow& row, const std::string& filter_text) {
  static const std::vector<Field> searched_fields =
      parse_fields("pid,type,db,role,app,client,activity,wait,waits_for,query");
  return std::any_of(searched_fields.begin(), searched_fields.end(), [&](const Field& field) {
    return boost::icontains(cell_text(*field.column, row), filter_text);
  });
}

// The postmaster has no wait event, so only its use of the CPU shows whether it is working.
bool is_resting(const ProcessRow& row) {
  constexpr double kBusyShare = 0.05;
  if (row.is_from_history) return false;
  // Our own workers are caught at work whenever they look at the processes.
  if (starts_with(row.backend_type, "pg_fastpaths ") && !row.is_blocked()) return true;
  return row.is_postmaster() ? row.interval_cpu_share.value_or(0) < kBusyShare : is_idle_and_harmless(row);
}

bool is_root_blocker(const ProcessRow& row) {
  return !row.is_blocked() && row.blocked_count.value_or(0) != 0;
}

// The root blockers come first, then the other working processes, and then the idle ones. Within each of
// these, the oldest activity comes first.
void sort_by_urgency(std::vector<ProcessRow>& rows) {
  const auto sort_key = [](const ProcessRow& row) {
    const Timestamp since = row.activity_since != 0 ? row.activity_since : kMaxTimestamp;
    return std::tuple(!is_root_blocker(row), is_resting(row), since, row.pid);
  };
  std::sort(rows.begin(), rows.end(),
            [&](const ProcessRow& a, const ProcessRow& b) { return sort_key(a) < sort_key(b); });
}

LineStyle style_of_row(const ProcessRow& row) {
  if (is_root_blocker(row)) return LineStyle::kAlarm;
  if (row.is_blocked()) return LineStyle::kCaution;
  return is_resting(row) ? LineStyle::kQuiet : LineStyle::kNormal;
}

// ---- Idle processes ----

// Returns a line for each application, role and database, with the largest first.
ScreenLines sum_up_idle(const std::vector<const ProcessRow*>& rows) {
  struct Pool {
    size_t count = 0;
    int64_t longest_idle_seconds = 0;
  };
  std::map<std::string, Pool> pools;
  size_t background_count = 0;
  for (const ProcessRow* row : rows) {
    if (row->backend_type != kClientBackend) {
      ++background_count;
      continue;
    }
    const std::string application = row->application_name.value_or("");
    Pool& pool = pools[fmt::format("{} (role {}, database {})", application.empty() ? "no name" : application,
                                   row->usename, row->datname)];
    ++pool.count;
    if (row->activity_since != 0)
      pool.longest_idle_seconds =
          std::max(pool.longest_idle_seconds, (row->as_of - row->activity_since) / kMicrosPerSecond);
  }

  std::multimap<size_t, std::string, std::greater<>> texts_by_count;
  for (const auto& [name, pool] : pools) {
    const std::string longest =
        pool.longest_idle_seconds > 0 ? ", for up to " + format_elapsed(pool.longest_idle_seconds) : "";
    texts_by_count.emplace(pool.count, name + longest);
  }
  ScreenLines lines;
  for (const auto& [count, text] : texts_by_count)
    lines.push_back({fmt::format("{:>5} idle: {}", count, text), LineStyle::kQuiet});
  if (background_count != 0)
    lines.push_back({fmt::format("{:>5} idle: background processes", background_count), LineStyle::kQuiet});
  return lines;
}

// The first line of `table` is its heading, and the others belong to the rows.
void add_table(const std::string& table, ViewLines& view) {
  const std::vector<std::string> lines = split_lines(table);
  const size_t heading_count = lines.size() - view.rows.size() * view.lines_per_row;
  for (size_t i = 0; i < heading_count; ++i) view.heading.push_back({lines[i], LineStyle::kBar});
  for (size_t i = heading_count; i < lines.size(); ++i)
    view.lines.push_back({lines[i], style_of_row(view.rows[(i - heading_count) / view.lines_per_row])});
}

// A table with a column from the kernel leaves out these rows, and the lines would then not match the rows.
void remove_exited(std::vector<ProcessRow>& rows) {
  rows.erase(std::remove_if(rows.begin(), rows.end(), has_exited), rows.end());
}

}  // namespace

std::vector<Field> ProcessView::choose_fields(bool is_present, size_t width) const {
  if (column_set_ == 0 && !users_fields_.empty()) return users_fields_;
  std::vector<Field> fields;
  for (const OptionalField& optional : column_sets()[column_set_]) {
    if (width < optional.min_screen_width || (!is_present && !optional.is_in_history)) continue;
    Field field = parse_fields(optional.name).front();
    const bool is_age_or_pid =
        field.column->names == "pid" || field.column->names == "age" || field.column->names == "xact";
    if (is_age_or_pid) field.heading.width = kAutomaticWidth;
    // Two applications must not look alike because their names have been cut.
    const bool is_name = field.heading.style == ColumnStyle::kText && field.heading.width != kAutomaticWidth;
    if (is_name) field.heading.style = ColumnStyle::kUser;
    if (field.column->names == "who") field.heading.width = std::max<size_t>(field.heading.width, width / 8);
    fields.push_back(field);
  }
  return fields;
}

ViewLines ProcessView::format(const Snapshot& snapshot, size_t width) {
  listing_.fields = choose_fields(snapshot.is_present, width);
  const bool counts_idle = !lists_idle && filter.empty() && !listing_.selection.has_criteria();
  std::vector<ProcessRow> listed;
  std::vector<const ProcessRow*> counted;
  for (const ProcessRow& row : snapshot.processes) {
    if (counts_idle && is_resting(row)) {
      counted.push_back(&row);
    } else if (filter.empty() || matches_filter(row, filter)) {
      listed.push_back(row);
    }
  }
  remove_exited(listed);
  sort_by_urgency(listed);

  ViewLines view;
  view.rows = listing_.select_and_sort(std::move(listed));
  add_table(format_rows(listing_.fields, view.rows, TableLayout{width}), view);
  for (const ScreenLine& line : sum_up_idle(counted)) view.lines.push_back(line);
  if (!snapshot.is_present)
    view.lines.push_back({"The history lists what lasted a second or blocked others. Press 3 for the rest.",
                          LineStyle::kQuiet});
  return view;
}

void ProcessView::show_next_columns() { column_set_ = (column_set_ + 1) % column_sets().size(); }

bool ProcessView::needs_io() const { return column_set_ == kResourceColumnSet || listing_.needs_io(); }

// The default order comes before the first column and after the last. A number is sorted in descending order.
void ProcessView::sort_by_adjacent_column(int step) {
  const std::vector<Field>& fields = listing_.fields;
  std::vector<SortKey>& keys = listing_.sort_keys;
  const auto is_sort_field = [&](const Field& field) {
    return !keys.empty() && field.column == keys.front().column;
  };
  const size_t old_index = std::find_if(fields.begin(), fields.end(), is_sort_field) - fields.begin();
  const size_t new_index = (old_index + fields.size() + 1 + step) % (fields.size() + 1);
  keys.clear();
  if (new_index == fields.size()) return;
  const Column* column = fields[new_index].column;
  keys.push_back({column, /*descending=*/column->style == ColumnStyle::kNumber});
}

void ProcessView::reverse_order() {
  if (listing_.sort_keys.empty()) listing_.sort_keys.push_back({&find_column("age"), /*descending=*/true});
  listing_.sort_keys.front().descending = !listing_.sort_keys.front().descending;
}

std::string ProcessView::describe_order() const {
  if (listing_.sort_keys.empty()) return "";
  const SortKey& key = listing_.sort_keys.front();
  std::string_view header = key.column->header;
  for (const Field& field : listing_.fields) {
    if (field.column == key.column && !field.heading.text.empty()) header = field.heading.text;
  }
  return fmt::format("{} {}", header, key.descending ? "desc" : "asc");
}

ViewLines format_tree_view(const Snapshot& snapshot, ListingOptions listing, size_t width) {
  ViewLines view;
  if (snapshot.tree.empty()) {
    view.lines.push_back({snapshot.tree_problem.empty() ? "No process is blocked." : snapshot.tree_problem});
    return view;
  }
  view.rows = snapshot.tree;
  if (listing.needs_kernel_stats()) remove_exited(view.rows);
  listing.layout = TableLayout{width};
  const TreeTable table =
      format_tree_table(view.rows, listing, snapshot.is_present ? kLiveTreeFields : kPastTreeFields);
  view.lines_per_row = table.lines_per_row;
  add_table(table.text, view);
  for (const std::string& line : split_lines(format_earlier_statements(view.rows, width)))
    view.lines.push_back({line});
  return view;
}

}  // namespace fastpaths
