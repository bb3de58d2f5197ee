// Sums up a snapshot in a few lines, each of which fits into 80 columns on most servers.
#include "cli/screen/header.h"

#include <cmath>

#include "cli/source/reported_states.h"
#include "cli/text/clock.h"
#include "cli/text/memory_scope.h"

namespace fastpaths {
namespace {

// Returns a text such as "0.4", "12" or "106,652", or "?" if the number is not known.
std::string rounded_text(std::optional<double> number) {
  if (!number) return "?";
  const double tenths = std::round(*number * 10);
  if (*number < 10 && std::fmod(tenths, 10) != 0) return fmt::format("{:.1f}", *number);
  const TemporaryMemoryScope scope;
  return number_text(static_cast<uint64_t>(std::round(*number)));
}

// The character that shows one value in a chart whose highest value is `peak`.
char chart_character(std::optional<double> value, double peak) {
  constexpr std::string_view kLowToHigh = ".:-=+*#";
  if (!value) return ' ';
  if (*value == 0) return '_';
  return kLowToHigh[static_cast<size_t>(*value / peak * (kLowToHigh.size() - 1))];
}

// Returns a chart of the working processes in as many of the latest seconds as fit, or an empty string.
std::string format_load_chart(const std::vector<std::optional<double>>& load, size_t room) {
  constexpr size_t kLabelWidth = sizeof "  load  peak 100";
  constexpr size_t kMinSeconds = 10;
  if (room < kLabelWidth + kMinSeconds) return "";
  const size_t first = load.size() - std::min(load.size(), room - kLabelWidth);
  double peak = 0;
  for (size_t i = first; i < load.size(); ++i) peak = std::max(peak, load[i].value_or(0));
  std::string chart;
  // On an almost idle server, the peak is not drawn at full height.
  for (size_t i = first; i < load.size(); ++i) chart += chart_character(load[i], std::max(peak, 1.0));
  return fmt::format("  load {} peak {}", chart, rounded_text(peak));
}

ScreenLine format_title_line(const Snapshot& snapshot, bool is_paused, size_t width) {
  const time_t unix_time = snapshot.time / kMicrosPerSecond + kUnixSecondsAtTimestampZero;
  std::string text = "HISTORY " + format_in_local_zone(unix_time, "%F %T %z");
  if (snapshot.is_present) text = (is_paused ? "PAUSED " : "") + format_in_local_zone(unix_time, "%T");
  text += "  " + snapshot.server_names;
  text += format_load_chart(snapshot.recent_load, width - std::min(width, to_printable(text).width));
  return {text, snapshot.is_present && !is_paused ? LineStyle::kBold : LineStyle::kBar};
}

// The counts are the same as those of the metric pg_fastpaths_processes.
ScreenLine format_present_connections(const Snapshot& snapshot) {
  const StateCounts counts = count_by_state(snapshot.processes);
  const size_t clients = snapshot.processes.size() - counts[kBackgroundProcess];
  std::string text = fmt::format("connections {}/{}: {} active, {} waiting, {} idle in transaction", clients,
                                 snapshot.max_connections, counts[kActiveClient], counts[kWaitingClient],
                                 counts[kIdleInTransactionClient]);
  if (counts[kIdleInAbortedTransactionClient] != 0)
    text += fmt::format(", {} aborted", counts[kIdleInAbortedTransactionClient]);
  text += fmt::format(", {} idle", counts[kIdleClient]);
  if (counts[kUnknownClient] != 0) text += fmt::format(", {} unknown", counts[kUnknownClient]);
  const bool is_nearly_full = clients * 10 >= snapshot.max_connections * 9;
  return {text, is_nearly_full ? LineStyle::kAlarm : LineStyle::kNormal};
}

ScreenLine format_past_connections(const std::optional<PastConnections>& connections) {
  if (!connections) return {"connections: unknown"};
  const double total = connections->active + connections->idle_in_transaction + connections->idle;
  return {fmt::format("connections {}/{} unreserved: {} active, {} idle in transaction, {} idle",
                      rounded_text(total), connections->limit, rounded_text(connections->active),
                      rounded_text(connections->idle_in_transaction), rounded_text(connections->idle))};
}

std::string format_rates(const ServerRates& rates) {
  return fmt::format("per second: {} transactions, {} errors, {} connects, {} overflows",
                     rounded_text(rates.transactions), rounded_text(rates.errors),
                     rounded_text(rates.connects), rounded_text(rates.overflows));
}

// Lists the most common wait event first.
std::string format_waits(const Snapshot& snapshot) {
  if (!snapshot.processes_by_wait) return "waits: unknown";
  std::multimap<double, std::string, std::greater<>> events_by_count;
  for (const auto& [event, count] : *snapshot.processes_by_wait) events_by_count.emplace(count, event);
  std::string list;
  for (const auto& [count, event] : events_by_count) {
    if (!list.empty()) list += ", ";
    list += fmt::format("{} {}", rounded_text(count), event);
  }
  return "waits: " + (list.empty() ? "none" : list);
}

// The history does not have the start of each transaction, so there this describes the oldest activity.
std::string format_oldest(const Snapshot& snapshot) {
  const char* label = snapshot.is_present ? "oldest transaction" : "oldest activity";
  const auto start_of = [&](const ProcessRow& row) {
    return snapshot.is_present ? row.transaction_start : row.activity_since;
  };
  const ProcessRow* oldest = nullptr;
  bool are_all_known = true;
  for (const ProcessRow& row : snapshot.processes) {
    if (reported_state(row) == kUnknownClient) are_all_known = false;
    if (start_of(row) != 0 && (oldest == nullptr || start_of(row) < start_of(*oldest))) oldest = &row;
  }
  if (!are_all_known) return fmt::format("{}: unknown", label);
  if (oldest == nullptr) return fmt::format("{}: {}", label, snapshot.is_present ? "none" : "under a second");
  const int64_t seconds = std::max<int64_t>(snapshot.time - start_of(*oldest), 0) / kMicrosPerSecond;
  return fmt::format("{}: {}, pid {} ({}), {}", label, format_elapsed(seconds), oldest->pid,
                     cell_text(find_column("who"), *oldest), oldest->activity);
}

LineStyle style_of_severity(Severity severity) {
  if (severity == Severity::kHarmless) return LineStyle::kNormal;
  return severity == Severity::kWarning ? LineStyle::kCaution : LineStyle::kAlarm;
}

}  // namespace

ScreenLines format_header(const Snapshot& snapshot, const SnapshotFindings& findings, bool is_paused,
                          size_t width) {
  ScreenLines lines{format_title_line(snapshot, is_paused, width),
                    snapshot.is_present ? format_present_connections(snapshot)
                                        : format_past_connections(snapshot.past_connections),
                    {format_rates(snapshot.rates)},
                    {format_waits(snapshot)},
                    {format_oldest(snapshot)},
                    {"finding: " + findings.headline, style_of_severity(findings.severity)}};
  if (!snapshot.warning.empty()) lines.push_back({snapshot.warning, LineStyle::kCaution});
  return lines;
}

}  // namespace fastpaths
