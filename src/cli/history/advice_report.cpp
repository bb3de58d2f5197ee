// Chooses the window for --advice, and prints the findings as text or as JSON. src/advice makes the findings.
#include "cli/history/advice_report.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "advice/all_advice.h"
#include "advice/lost_time.h"
#include "advice/memory_advice.h"
#include "cli/history/requested_time.h"
#include "cli/reports/json.h"
#include "cli/source/discovery.h"
#include "cli/text/clock.h"
#include "cli/text/output.h"
#include "cli/text/statement_text.h"

namespace fastpaths {
namespace {

// ---- The window ----

// Returns the time around `time` in which processes were blocked or got serious errors without a pause. If
// there was no such trouble at that time, it returns the minute around it.
Window find_incident_around(const HistorySource& source, Timestamp time) {
  constexpr int64_t kSearchedMicros = 3600 * kMicrosPerSecond;
  constexpr int64_t kQuietMarginMicros = 30 * kMicrosPerSecond;
  const HistoryData data = source.series({time - kSearchedMicros, time + kSearchedMicros},
                                         block_type_mask({kBlameBlock, kErrorBlock, kCounterBlock}));
  Periods trouble;
  const auto add_with_next_second = [&](RowTime row) {
    trouble.add({row.start_second, row.duration_seconds + 1});
  };
  for (const auto& sample : data.blame.samples) add_with_next_second(sample);
  for (const auto& sample : data.errors.samples) {
    if (data.errors.group_of(sample).kind != kOtherError) add_with_next_second(sample);
  }
  for (const auto& sample : data.counters.samples) {
    if (data.counters.group_of(sample).counter == kStandbyWaitMs) add_with_next_second(sample);
  }
  for (const RowTime period : trouble.list()) {
    if (period.start() <= time && time < period.end()) return {period.start(), period.end()};
  }
  return {time - kQuietMarginMicros, time + kQuietMarginMicros};
}

ResolvedWindow choose_advice_window(const HistorySource& source, const Options& options) {
  if (options.at.empty()) return resolve_window(source, options.since, options.until);
  const ResolvedTime at = resolve_time(source, options.at);
  return {find_incident_around(source, at.time), at.warnings};
}

// ---- The text ----

// Wraps at spaces, and indents each line.
std::string wrap_paragraph(std::string_view text, size_t screen_width) {
  constexpr size_t kMaxWidth = 110;
  constexpr std::string_view kIndent = "   ";
  const size_t width = screen_width == kUnlimitedWidth ? kUnlimitedWidth : std::min(screen_width, kMaxWidth);
  std::string result(kIndent);
  size_t line_width = kIndent.size();
  std::istringstream words(to_printable(text).text);
  for (std::string word; std::getline(words, word, ' ');) {
    const size_t word_width = to_printable(word).width;
    const bool is_line_empty = line_width == kIndent.size();
    if (!is_line_empty && line_width + 1 + word_width > width) {
      result.append("\n").append(kIndent);
      line_width = kIndent.size();
    } else if (!is_line_empty) {
      result += ' ';
      ++line_width;
    }
    result += word;
    line_width += word_width;
  }
  return result + "\n";
}

std::string format_finding(const Advice& advice, size_t screen_width) {
  std::string text = to_printable(format_finding_heading(advice)).text + "\n";
  if (!advice.query.empty())
    text += wrap_paragraph("Statement: " + to_single_line(advice.query), screen_width);
  text += wrap_paragraph(advice.text.advice, screen_width);
  // The fix stays on one line, so that it can be pasted.
  if (advice.text.fix != nullptr)
    text += wrap_paragraph(fmt::format("Fix: {}", advice.text.fix), kUnlimitedWidth);
  return text;
}

struct Coverage {
  Window range{/*since=*/kMaxTimestamp, /*until=*/0};
  int64_t sampled_seconds = 0;
};

Coverage measure_coverage(const HistoryData& data) {
  Coverage coverage;
  for (const TimelineTotals& row : data.timeline) {
    coverage.range.since = std::min(coverage.range.since, row.start());
    coverage.range.until = std::max(coverage.range.until, row.end());
    coverage.sampled_seconds += static_cast<int64_t>(row.sampled_seconds);
  }
  return coverage;
}

std::vector<std::string> describe_blind_spots(const HistoryData& data, const Coverage& coverage) {
  constexpr int64_t kMinReportedGapSeconds = 3;
  const TempVector<const char*> shared = list_blind_spots(data);
  std::vector<std::string> blind_spots(shared.begin(), shared.end());
  if (coverage.sampled_seconds == 0) return blind_spots;
  const int64_t gap =
      (coverage.range.until - coverage.range.since) / kMicrosPerSecond - coverage.sampled_seconds;
  if (gap >= kMinReportedGapSeconds) {
    blind_spots.push_back(
        fmt::format("Nothing was sampled for {} s of that time, because the server, its collector or the "
                    "recorder was not running.",
                    gap));
  }
  return blind_spots;
}

template <class Value>
nlohmann::ordered_json value_or_null(bool has_value, const Value& value) {
  return has_value ? nlohmann::ordered_json(value) : nlohmann::ordered_json(nullptr);
}

}  // namespace

const char* ToolAdviceReader::time_text(Timestamp time) const {
  // PostgreSQL writes an offset of whole hours without its minutes.
  std::string text = format_zoned_time(time);
  const size_t space = text.rfind(' ');
  if (space == std::string::npos || text.size() - space != sizeof " +0100" - 1) return temporary_string(text);
  const std::string minutes = text.substr(space + 4);
  return temporary_string(text.substr(0, space) + text.substr(space + 1, 3) +
                          (minutes == "00" ? "" : ":" + minutes));
}

std::string_view ToolAdviceReader::convert(std::string_view text, uint32_t /*encoding*/,
                                           std::string_view charset) const {
  return temporary_copy(to_utf8(std::string(text), charset));
}

std::string_view ToolAdviceReader::label_for(StatementRef statement) const {
  return uses_labels_ ? temporary_copy(statement_label(statement.query_id(), statement.query_id_or_hash))
                      : "";
}

AdviceInput read_advice_input(const HistorySource& source, Window window, const Options& options) {
  // The timeline ends a moment ago, but a running server can also tell about the present second.
  const bool reaches_present =
      options.at.empty() ? options.until.empty() : window.until >= source.last_sampled_at();
  if (source.is_live() && reaches_present) window.until = kMaxTimestamp;
  const bool is_default_window = options.since.empty() && options.until.empty() && options.at.empty();
  return source.advice_input(window, /*starts_at_reset=*/is_default_window);
}

nlohmann::ordered_json advice_json(const AdviceRows& rows, bool uses_labels) {
  nlohmann::ordered_json array = nlohmann::ordered_json::array();
  for (const Advice& advice : rows) {
    nlohmann::ordered_json& object = array.emplace_back();
    const bool is_label =
        uses_labels && (starts_with(advice.query, "(query id ") || starts_with(advice.query, "(text hash "));
    object["severity"] = severity_name(advice.severity);
    object["kind"] = advice.kind;
    object["object"] = value_or_null(advice.object != nullptr, empty_if_null(advice.object));
    // PostgreSQL shows a query id as a signed bigint.
    object["query_id"] = value_or_null(advice.query_id != 0, static_cast<int64_t>(advice.query_id));
    object["query"] = value_or_null(!advice.query.empty() && !is_label, advice.query);
    if (is_label) object["query_label"] = advice.query;
    object["calls"] = value_or_null(advice.calls.has_value(), advice.calls.value_or(0));
    object["overflows"] = value_or_null(advice.overflows.has_value(), advice.overflows.value_or(0));
    object["waited_ms"] = value_or_null(advice.waited_ms.has_value(), advice.waited_ms.value_or(0));
    object["advice"] = advice.text.advice;
    object["fix"] = value_or_null(advice.text.fix != nullptr, empty_if_null(advice.text.fix));
  }
  return array;
}

std::string describe_memory_before_crash(const CrashedBoard& board, const Options& options) {
  constexpr int64_t kSearchedMicros = 24 * 3600 * kMicrosPerSecond;
  const Timestamp crashed_at = board.crash().time;
  try {
    const std::unique_ptr<HistorySource> history = find_history(board.server().data_directory);
    if (options.no_query_text) history->hide_query_text();
    const AdviceInput input{history->series({crashed_at - kSearchedMicros, crashed_at + 1},
                                            block_type_mask({kMemoryBlock, kEventBlock, kTextBlock})),
                            /*running=*/std::nullopt};
    ToolAdviceReader reader(*history);
    const char* text = describe_largest_processes(crashed_at, AdviceContext(input, reader));
    return text != nullptr ? to_printable(text).text + "\n" : "";
  } catch (const Failure&) {
    return "";  // the table still has each process's size
  }
}

std::string format_finding_heading(const Advice& advice) {
  std::string heading = fmt::format("{}: {}", severity_name(advice.severity), advice.kind);
  if (advice.object != nullptr) heading += fmt::format(", {}", advice.object);
  if (advice.waited_ms.value_or(0) != 0)
    heading += fmt::format(", {} lost", duration_text(*advice.waited_ms));
  return heading;
}

std::string format_advice(const AdviceRows& rows, const HistoryData& data, size_t screen_width) {
  const Coverage coverage = measure_coverage(data);
  std::string text = "Nothing has been sampled in that period.\n";
  if (coverage.sampled_seconds != 0)
    text = fmt::format("{} seconds sampled {}\n", coverage.sampled_seconds, describe_window(coverage.range));

  const bool needs_action = !rows.empty() && rows.front().severity != Severity::kHarmless;
  if (!needs_action && coverage.sampled_seconds != 0) {
    text += "\nNothing was found that needs action.\n";
    text += wrap_paragraph(
        "Checked: waits for locks and buffer pins, deadlocks, timeouts, refused connections, frequent "
        "connections, synchronous standbys, conflicts with WAL replay, fast-path overflows, the shared lock "
        "table, all other wait events of clients, crashes, changed plans, the xmin horizon, replication "
        "slots, wraparound, subtransactions, MultiXacts, predicate locks, large processes, and the temporary "
        "files of statements that have ended.",
        screen_width);
    text += wrap_paragraph(
        "Not checked: statements that are slow without waiting and without a new plan (see --top --compare), "
        "disk space, WAL archiving and replication lag. A wait that is rare and shorter than 100 ms can be "
        "missed.",
        screen_width);
  }
  for (const Advice& advice : rows) text += "\n" + format_finding(advice, screen_width);

  const std::vector<std::string> blind_spots = describe_blind_spots(data, coverage);
  if (!blind_spots.empty()) text += "\nWhat could not be seen:\n";
  for (const std::string& blind_spot : blind_spots) text += wrap_paragraph(blind_spot, screen_width);
  return text;
}

ReportOutput report_advice(const HistorySource& source, const Options& options) {
  auto [window, warnings] = choose_advice_window(source, options);
  const AdviceInput input = read_advice_input(source, window, options);
  ToolAdviceReader reader(source);
  const AdviceRows rows = advise(input, reader);
  if (!options.json)
    return {format_advice(rows, input.data, options.listing.layout.screen_width), !rows.empty(), warnings};

  for (const std::string& blind_spot : describe_blind_spots(input.data, measure_coverage(input.data)))
    warnings.push_back(blind_spot);
  return {dump_json(advice_json(rows, source.uses_query_labels())), !rows.empty(), warnings};
}

}  // namespace fastpaths
