// Formats the summary and the detail view of --watch as plain lines of text. Nothing here uses curses.
#include "cli/screen/screen_text.h"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <sstream>

#include "cli/reports/report.h"
#include "cli/source/reported_states.h"
#include "cli/text/clock.h"
#include "cli/text/option_values.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

// The number of intervals that a RateHistory keeps.
constexpr size_t kMaxRates = 60;

// In the detail view, the values begin at this position.
constexpr size_t kLabelWidth = 17;

// The counts are the same as those of the metric pg_fastpaths_processes.
std::string describe_connections(const LiveBoards& boards, const std::vector<ProcessRow>& rows) {
  size_t max_connections = 0;
  for (const auto& board : boards) max_connections += board->server().max_connections;
  const StateCounts counts = count_by_state(rows);
  const size_t clients = rows.size() - counts[kBackgroundProcess];
  std::string text = fmt::format(
      "connections {}/{}: {} active, {} waiting, {} idle in transaction, {} aborted, {} idle", clients,
      max_connections, counts[kActiveClient], counts[kWaitingClient], counts[kIdleInTransactionClient],
      counts[kIdleInAbortedTransactionClient], counts[kIdleClient]);
  if (counts[kUnknownClient] != 0) text += fmt::format(", {} unknown", counts[kUnknownClient]);
  return text;
}

// Counts the processes in each wait event, and lists the most common event first. A process that is only
// waiting for more work is not counted.
std::string describe_waits(const std::vector<ProcessRow>& rows) {
  std::map<std::string, size_t> count_by_event;
  for (const ProcessRow& row : rows) {
    if (is_delayed_by_wait_event(row) && !row.wait_event.empty())
      ++count_by_event[row.wait_event_type + ":" + row.wait_event];
  }
  if (count_by_event.empty()) return "waits: none";

  std::multimap<size_t, std::string, std::greater<>> events_by_count;
  for (const auto& [event, count] : count_by_event) events_by_count.emplace(count, event);
  std::string list;
  for (const auto& [count, event] : events_by_count) {
    if (!list.empty()) list += ", ";
    list += fmt::format("{} {}", count, event);
  }
  return "waits: " + list;
}

std::string describe_memory(const std::vector<ProcessRow>& rows) {
  const std::optional<MappedMemory> memory = total_mapped_memory(rows);
  if (!memory) return "page tables: unknown";
  const auto megabytes = [](int64_t bytes) { return static_cast<double>(bytes) / (1024 * 1024); };
  return fmt::format("page tables: {:.1f} MB, for {:.0f} MB mapped", megabytes(memory->page_table_bytes),
                     megabytes(memory->mapped_bytes));
}

// The summary has room for one warning. Returns an empty string if none applies.
std::string first_warning(const LiveBoards& boards, const std::vector<ProcessRow>& rows) {
  std::string warning = blockers_warning(rows);
  for (const auto& board : boards) {
    if (warning.empty()) warning = visibility_warning(board->server());
    if (warning.empty() && board->hides_query_text()) warning = kNoQueryTextWarning;
  }
  return warning;
}

// The character that shows one rate in a chart whose highest rate is `peak`.
char chart_character(std::optional<double> rate, double peak) {
  constexpr std::string_view kLowToHigh = ".:-=+*#";
  if (!rate) return ' ';
  if (*rate == 0) return '_';
  return kLowToHigh[static_cast<size_t>(*rate / peak * (kLowToHigh.size() - 1))];
}

// Adds a label and its value to the detail view. The value keeps its line breaks, and long lines are wrapped.
void add_labeled_value(std::vector<std::string>& lines, std::string_view label, std::string value,
                       size_t width) {
  // Each line must have room for the widest character, or the loop below would never end.
  constexpr size_t kMaxCharacterWidth = 2;
  const size_t room = std::max(width, kLabelWidth + kMaxCharacterWidth) - kLabelWidth;
  // For each wrapped line, only this many bytes per terminal column are examined, so that a long statement
  // does not take quadratic time.
  constexpr size_t kMaxBytesPerColumn = 8;
  const size_t max_bytes_per_line = room * kMaxBytesPerColumn;

  boost::replace_all(value, "\t", "    ");
  boost::replace_all(value, "\r\n", "\n");
  std::istringstream value_lines(value);
  for (std::string value_line; std::getline(value_lines, value_line);) {
    const std::string printable = to_printable(value_line).text;
    std::string_view remaining = printable;
    do {
      const std::string part = to_printable(remaining.substr(0, max_bytes_per_line), room).text;
      lines.push_back(fmt::format("{:<{}}{}", label, kLabelWidth, part));
      remaining.remove_prefix(part.size());
      label = "";  // only the first line has the label
    } while (!remaining.empty());
  }
}

}  // namespace

void RateHistory::update(std::optional<uint64_t> count, Timestamp now) {
  std::optional<double> rate;
  // A counter decreases when the statistics are reset, and the rate of that interval is then unknown.
  const bool is_increase_known = count && previous_count_ && *count >= *previous_count_;
  if (is_increase_known && now > previous_time_) {
    const auto increase = static_cast<double>(*count - *previous_count_);
    rate = increase * kMicrosPerSecond / static_cast<double>(now - previous_time_);
  }
  rates_.push_back(rate);
  if (rates_.size() > kMaxRates) rates_.pop_front();
  previous_count_ = count;
  previous_time_ = now;
}

std::string RateHistory::line(std::string_view name, size_t width) const {
  const bool is_latest_known = !rates_.empty() && rates_.back();
  const std::string latest = is_latest_known ? fmt::format("{:.1f}", *rates_.back()) : "-";
  std::string text = fmt::format("{:<11} {:>10}  ", name, latest);

  const size_t chart_width = width - std::min(width, text.size());
  const size_t first = rates_.size() - std::min(rates_.size(), chart_width);
  double peak = 0;
  for (size_t i = first; i < rates_.size(); ++i) peak = std::max(peak, rates_[i].value_or(0));
  for (size_t i = first; i < rates_.size(); ++i) text += chart_character(rates_[i], peak);
  return text;
}

void Summary::update(const LiveBoards& boards, const std::vector<ProcessRow>& rows) {
  texts_.heading = format_in_local_zone(time(nullptr), "%T");
  texts_.connections = describe_connections(boards, rows);
  texts_.waits = describe_waits(rows);
  texts_.memory = describe_memory(rows);
  texts_.warning = first_warning(boards, rows);

  std::vector<ServerTotals> all_totals;
  for (const auto& board : boards) {
    all_totals.push_back(board->totals());
    texts_.heading += "  " + board->server().data_directory;
    // The collector is the background worker that samples the waits.
    if (!all_totals.back().collector_is_up) {
      texts_.heading += " (no collector: waits unknown)";
      texts_.waits = "waits: unknown";
    }
  }
  update_rates(all_totals);
}

void Summary::update_rates(const std::vector<ServerTotals>& all_totals) {
  std::optional<uint64_t> overflows = 0;  // unknown if any server cannot count its lock requests
  uint64_t connects = 0;
  uint64_t exits = 0;
  for (const ServerTotals& totals : all_totals) {
    if (overflows && totals.locks)
      *overflows += (*totals.locks)[kOverflows];
    else
      overflows.reset();
    connects += totals.connects;
    exits += totals.exits_since_start;
  }
  const Timestamp now = current_time();
  overflows_.update(overflows, now);
  connects_.update(connects, now);
  exits_.update(exits, now);
}

void Summary::show_server_unavailable() {
  texts_ = {};
  texts_.heading = "The server is restarting after a crash, or stopping; see pg_fastps --crash.";
  for (RateHistory* rates : {&overflows_, &connects_, &exits_}) rates->update(std::nullopt, /*now=*/0);
}

std::array<std::string, Summary::kLines> Summary::lines(size_t width) const {
  return {texts_.heading,
          texts_.connections,
          texts_.waits,
          texts_.memory,
          overflows_.line("overflows/s", width),
          connects_.line("connects/s", width),
          exits_.line("exits/s", width),
          texts_.warning};
}

std::vector<std::string> describe_process(const ProcessRow& row, const std::vector<TimedTitle>& titles,
                                          size_t width) {
  constexpr const char* kColumnNames =
      "pid type db role app client activity age xact wait waits_for held_up_by candidates "
      "blocks overflows pcpu mapped_bytes page_table_bytes queryid";
  std::vector<std::string> lines;
  for (const std::string& name : split_list(kColumnNames))
    add_labeled_value(lines, name, cell_text(find_column(name), row), width);

  // The statement does not come from cell_text(), which would remove its line breaks.
  const std::string query = row.query().value_or("");
  add_labeled_value(lines, "query", query.empty() ? "-" : query, width);
  if (row.query_reader != nullptr) {
    const char* label = "earlier locking";
    for (const std::string& statement :
         row.query_reader->read_earlier_statements(row, /*includes_reads=*/true)) {
      add_labeled_value(lines, label, statement, width);
      label = "";
    }
  }
  if (titles.empty()) return lines;

  lines.emplace_back();
  std::istringstream title_table(format_title_history(titles, TableLayout{kUnlimitedWidth}));
  for (std::string line; std::getline(title_table, line);) lines.push_back(line);
  return lines;
}

}  // namespace fastpaths
