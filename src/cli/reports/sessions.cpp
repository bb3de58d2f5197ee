// Counts the client connections of a running server, or those of one row of the activity history.
#include "cli/reports/sessions.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/reports/json.h"
#include "cli/source/reported_states.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

// The application, the role, the host and the state. An empty text is one that is not known.
using SessionKey = std::array<std::string, 4>;
using SessionCounts = std::map<SessionKey, double>;

std::string_view session_state_of(const ProcessRow& row) {
  switch (reported_state(row)) {
    case kIdleClient: return kIdle;
    case kIdleInTransactionClient:
    case kIdleInAbortedTransactionClient: return kIdleInTransaction;
    case kUnknownClient: return "";
    default: return kActive;
  }
}

ReportOutput format_sessions(const SessionCounts& counts, const Options& options) {
  std::vector<std::pair<SessionKey, double>> rows;
  for (const auto& [key, count] : counts) {
    const double rounded = std::round(count * 10) / 10;
    if (rounded > 0) rows.emplace_back(key, rounded);
  }
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });

  constexpr std::array<const char*, 4> kJsonKeys{"application_name", "usename", "client_host", "state"};
  nlohmann::ordered_json array = nlohmann::ordered_json::array();
  std::vector<Cells> lines;
  for (const auto& [key, count] : rows) {
    nlohmann::ordered_json& object = array.emplace_back();
    Cells& cells = lines.emplace_back(Cells{fmt::format("{:g}", count)});
    for (size_t i = 0; i < key.size(); ++i) {
      object[kJsonKeys[i]] =
          key[i].empty() ? nlohmann::ordered_json(nullptr) : nlohmann::ordered_json(key[i]);
      cells.push_back(key[i].empty() ? "-" : key[i]);
    }
    object["connections"] = count;
  }
  if (options.json) return {dump_json(array), /*has_matches=*/!rows.empty()};

  std::vector<Heading> headings{{"CONNECTIONS", kAutomaticWidth, ColumnStyle::kNumber}};
  for (const char* header : {"APP", "ROLE", "HOST", "STATE"})
    headings.push_back({header, kAutomaticWidth, ColumnStyle::kText});
  return {format_table(headings, lines, options.listing.layout), /*has_matches=*/!rows.empty()};
}

}  // namespace

ReportOutput report_live_sessions(const LiveBoards& boards, const Options& options) {
  SessionCounts counts;
  for (const ProcessRow& row : list_processes(boards)) {
    if (row.backend_type != kClientBackend) continue;
    const std::string host = row.client.substr(0, row.client.rfind('('));  // without the port
    ++counts[{row.application_name.value_or(""), row.usename, host, std::string(session_state_of(row))}];
  }
  return format_sessions(counts, options);
}

ReportOutput report_sampled_sessions(const HistorySource& source, Timestamp time, const Options& options) {
  // The present second has no row yet, so the one before it is used.
  time = std::min(time, source.stored_range().until - 1);
  const HistoryData data = source.series({time, time + 1}, block_type_mask({kClientBlock, kCounterBlock}));
  if (data.clients.samples.empty() && data.counters.samples.empty())
    throw Failure(
        "the history has no connections for that time: an earlier version wrote it, or they have been "
        "dropped");

  SessionCounts counts;
  int64_t row_seconds = 1;
  for (const Series<ClientGroup>::Sample& sample : data.clients.samples) {
    const ClientGroup& group = data.clients.group_of(sample);
    row_seconds = std::max(row_seconds, sample.duration_seconds);
    const auto add = [&](std::string_view state, ClientValue value) {
      const SessionKey key{std::string(group.application_name), std::string(group.usename),
                           std::string(group.client_host), std::string(state)};
      counts[key] +=
          static_cast<double>(sample.values[value]) / static_cast<double>(sample.duration_seconds * 1000);
    };
    add(kActive, kClientActiveMs);
    add(kIdle, kClientIdleMs);
    add(kIdleInTransaction, kClientIdleInTransactionMs);
  }
  ReportOutput output = format_sessions(counts, options);
  if (row_seconds > 1)
    output.warnings.push_back(
        fmt::format("that time has been downsampled, so these are averages over {} s", row_seconds));
  return output;
}

}  // namespace fastpaths
