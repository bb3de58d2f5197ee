// Reads one moment of the watched servers: their processes, their rates and their findings.
#include "cli/screen/snapshot.h"

#include "advice/all_advice.h"
#include "cli/history/advice_report.h"
#include "cli/history/at_report.h"
#include "cli/history/top_report.h"
#include "cli/reports/blocker_tree.h"
#include "cli/reports/report.h"
#include "cli/source/reported_states.h"
#include "cli/text/clock.h"
#include "cli/text/memory_scope.h"

namespace fastpaths {
namespace {

constexpr int64_t kRecentSeconds = 60;

// Returns the window of this many seconds that ends with the snapshot's second.
Window window_before(const Snapshot& snapshot, int64_t seconds) {
  const int64_t end_second = snapshot.time / kMicrosPerSecond + 1;
  return {(end_second - seconds) * kMicrosPerSecond, end_second * kMicrosPerSecond};
}

// ---- The rates ----

std::optional<double> count_errors_per_second(const HistorySource& source, Window window) {
  const HistoryData data = source.series(window, block_type_mask({kErrorBlock, kCounterBlock}));
  const auto has_counted_errors = [&](const Series<CounterGroup>::Sample& sample) {
    const CounterGroup& group = data.counters.group_of(sample);
    return group.counter == kSampledSeconds && group.index == 1;
  };
  if (std::none_of(data.counters.samples.begin(), data.counters.samples.end(), has_counted_errors))
    return std::nullopt;
  double rate = 0;
  for (const Series<ErrorGroup>::Sample& sample : data.errors.samples)
    rate += static_cast<double>(sample.values[kErrorCount]) / static_cast<double>(sample.duration_seconds);
  return rate;
}

// Returns the rates of the latest timeline row, and adds the server's load to the snapshot. In the present,
// the latest row is about a second old.
ServerRates read_timeline(const HistorySource& source, Snapshot& snapshot) {
  const Window recent = window_before(snapshot, kRecentSeconds);
  std::optional<TimelineRow> latest;
  source.for_each_timeline_row(recent, [&](const TimelineRow& row) {
    latest = row;
    const auto working_ms = static_cast<double>(row.values[kNoWaitEventMs] + row.values[kWaitEventMs]);
    for (Timestamp time = std::max(row.start(), recent.since); time < std::min(row.end(), recent.until);
         time += kMicrosPerSecond) {
      std::optional<double>& load = snapshot.recent_load[(time - recent.since) / kMicrosPerSecond];
      load = load.value_or(0) + working_ms / 1000 / static_cast<double>(row.duration_seconds);
    }
  });
  if (!latest || snapshot.time - latest->end() > kStaleAfter) return {};

  const auto per_second = [&](TimelineValue value) {
    return static_cast<double>(latest->values[value]) / static_cast<double>(latest->duration_seconds);
  };
  ServerRates rates;
  rates.connects = per_second(kTimelineConnects);
  const Timestamp second_start = std::min(latest->end(), recent.until) - kMicrosPerSecond;
  rates.errors = count_errors_per_second(source, {second_start, second_start + 1});
  if (latest->values[kTimelineUncountedSeconds] != 0) return rates;
  rates.transactions = per_second(kTimelineTransactions);
  rates.overflows = per_second(kTimelineOverflows);
  return rates;
}

Snapshot start_snapshot(Timestamp time) {
  Snapshot snapshot;
  snapshot.time = time;
  snapshot.recent_load.resize(kRecentSeconds);
  snapshot.rates = {0, 0, 0, 0};
  snapshot.processes_by_wait.emplace();
  return snapshot;
}

// A total is unknown if any server's part of it is.
void add_name_and_rates(const HistorySource& source, Snapshot& snapshot) {
  const ServerInfo& server = source.server();
  if (!snapshot.server_names.empty()) snapshot.server_names += ", ";
  snapshot.server_names += server.cluster_name.empty() ? server.data_directory : server.cluster_name;

  const ServerRates rates = read_timeline(source, snapshot);
  for (const auto member :
       {&ServerRates::transactions, &ServerRates::errors, &ServerRates::connects, &ServerRates::overflows}) {
    std::optional<double>& total = snapshot.rates.*member;
    const std::optional<double>& part = rates.*member;
    total = total && part ? std::optional(*total + *part) : std::nullopt;
  }
}

// ---- The present ----

// The screen has room for one warning. Returns an empty string if none applies.
std::string first_live_warning(const LiveBoards& boards, const std::vector<ProcessRow>& rows) {
  std::string warning = blockers_warning(rows);
  for (const auto& board : boards) {
    if (warning.empty() && !board->warnings().empty()) warning = board->warnings().front();
    if (warning.empty()) warning = visibility_warning(board->server());
    if (warning.empty() && board->hides_query_text()) warning = kNoQueryTextWarning;
  }
  return warning;
}

// A row reads its statements only when they are needed, and by then the process may have moved on.
void read_statements_now(std::vector<ProcessRow>& rows) {
  for (ProcessRow& row : rows) {
    if (row.query_reader == nullptr) continue;
    row.query();  // the row keeps the text
    if (row.transaction_start != 0)
      row.earlier_statements = row.query_reader->read_earlier_statements(row, /*includes_reads=*/true);
    row.query_reader = nullptr;
  }
}

void count_present_waits(Snapshot& snapshot) {
  std::map<std::string, double> counts;
  for (const ProcessRow& row : snapshot.processes) {
    if (is_delayed_by_wait_event(row) && !row.wait_event.empty())
      ++counts[row.wait_event_type + ":" + row.wait_event];
  }
  snapshot.processes_by_wait = counts;
}

// ---- The history ----

void add_past_waits(const HistorySource& source, Snapshot& snapshot) {
  const Samples samples = source.samples({snapshot.time, snapshot.time + 1}, SampleResolution::kBySecond);
  for (const Samples::Sample& sample : samples.samples) {
    const DecodedSampleGroup& group = samples.groups[sample.group_index];
    if (group.wait_event.empty() || !snapshot.processes_by_wait) continue;
    (*snapshot.processes_by_wait)[describe_wait(group)] +=
        static_cast<double>(sample.ms) / 1000 / sample.duration_seconds;
  }
}

void add_past_connections(const HistorySource& source, Snapshot& snapshot) {
  const HistoryData data =
      source.series({snapshot.time, snapshot.time + 1}, block_type_mask({kClientBlock, kCounterBlock}));
  if (data.counters.samples.empty()) return;
  PastConnections total = snapshot.past_connections.value_or(PastConnections{});
  uint64_t limit = 0;
  for (const Series<CounterGroup>::Sample& sample : data.counters.samples) {
    if (data.counters.group_of(sample).counter == kSampledSeconds) limit = sample.values[kCounterMaximum];
  }
  total.limit += limit;
  for (const Series<ClientGroup>::Sample& sample : data.clients.samples) {
    const auto row_ms = static_cast<double>(sample.duration_seconds * 1000);
    total.active += static_cast<double>(sample.values[kClientActiveMs]) / row_ms;
    total.idle_in_transaction += static_cast<double>(sample.values[kClientIdleInTransactionMs]) / row_ms;
    total.idle += static_cast<double>(sample.values[kClientIdleMs]) / row_ms;
  }
  snapshot.past_connections = total;
}

void append_past_rows(std::vector<ProcessRow> rows, const ServerInfo& server,
                      std::vector<ProcessRow>& all_rows) {
  for (ProcessRow& row : rows) {
    row.server = &server;
    all_rows.push_back(std::move(row));
  }
}

// ---- The findings ----

std::string heading_if_several(const WatchedServers& servers, const HistorySource& source) {
  return servers.boards().size() > 1 ? fmt::format("== {}\n", source.server().data_directory) : "";
}

// The history is about a second behind, and some series are stored less often.
bool has_ended(const Advice& advice, Timestamp time) {
  constexpr int64_t kMaxDelay = 4 * kMicrosPerSecond;
  const bool is_about_present = std::string_view(advice.kind) == "process_memory";
  return !advice.periods.empty() && !is_about_present && time - advice.periods.last() > kMaxDelay;
}

}  // namespace

Snapshot take_present_snapshot(const WatchedServers& servers, bool collapses_waiters) {
  const TemporaryMemoryScope scope;
  const LiveBoards& boards = servers.boards();
  Snapshot snapshot = start_snapshot(current_time());
  snapshot.is_present = true;
  // The postmaster is included, because it is the busiest process during a storm of connections.
  snapshot.processes = list_processes(boards, ProcessScope::kChildrenAndPostmaster);
  read_statements_now(snapshot.processes);
  count_present_waits(snapshot);
  snapshot.warning = first_live_warning(boards, snapshot.processes);
  for (const auto& board : boards) {
    add_name_and_rates(*board, snapshot);
    snapshot.max_connections += board->server().max_connections;
    // The collector is the background worker that samples the waits.
    if (!board->totals().collector_is_up) snapshot.processes_by_wait.reset();
  }

  try {
    snapshot.tree = arrange_blocker_tree(list_blocking_rows(boards), collapses_waiters);
    read_statements_now(snapshot.tree);
  } catch (const Failure& failure) {
    snapshot.tree_problem = failure.what();
  }
  return snapshot;
}

Snapshot take_past_snapshot(const WatchedServers& servers, Timestamp time, bool collapses_waiters) {
  const TemporaryMemoryScope scope;
  Snapshot snapshot = start_snapshot(time);
  std::vector<ProcessRow> blocking_rows;
  std::vector<std::string> warnings;
  servers.for_each_history([&](const HistorySource& source) {
    ServerInfo& server = snapshot.past_servers.emplace_back(source.server());
    server.visibility = ProcessVisibility::kGone;
    append_past_rows(read_episode_rows_at(source, time, warnings), server, snapshot.processes);
    append_past_rows(read_blocking_rows_at(source, time, warnings), server, blocking_rows);
    add_name_and_rates(source, snapshot);
    add_past_waits(source, snapshot);
    add_past_connections(source, snapshot);
    for (const std::string& warning : source.warnings()) warnings.push_back(warning);
    if (source.hides_query_text()) warnings.emplace_back(kNoQueryTextWarning);
  });
  snapshot.tree = arrange_blocker_tree(std::move(blocking_rows), collapses_waiters);
  if (!warnings.empty()) snapshot.warning = warnings.front();
  return snapshot;
}

SnapshotFindings read_findings(const WatchedServers& servers, const Snapshot& snapshot, size_t screen_width) {
  constexpr int64_t kWindowSeconds = 15 * 60;
  const TemporaryMemoryScope scope;
  Window window = window_before(snapshot, kWindowSeconds);
  if (snapshot.is_present) window.until = kMaxTimestamp;

  SnapshotFindings findings;
  AdviceRows serious;
  servers.for_each_history([&](const HistorySource& source) {
    const AdviceInput input = source.advice_input(window, /*starts_at_reset=*/snapshot.is_present);
    ToolAdviceReader reader(source);
    const AdviceRows rows = advise(input, reader);
    findings.text += heading_if_several(servers, source) + format_advice(rows, input.data, screen_width);
    for (const Advice& advice : rows) {
      if (advice.severity != Severity::kHarmless) serious.push_back(advice);
    }
  });
  if (serious.empty()) {
    findings.headline = "none in the last 15 minutes";
    return findings;
  }

  const Advice& worst =
      *std::min_element(serious.begin(), serious.end(), [&](const Advice& a, const Advice& b) {
        const bool has_a_ended = has_ended(a, snapshot.time);
        return has_a_ended != has_ended(b, snapshot.time) ? !has_a_ended : is_worse(a, b);
      });
  findings.headline = format_finding_heading(worst);
  if (has_ended(worst, snapshot.time)) {
    const int64_t seconds_ago = (snapshot.time - worst.periods.last()) / kMicrosPerSecond;
    findings.headline = fmt::format("ended {} ago: {}", format_elapsed(seconds_ago), findings.headline);
  } else {
    findings.severity = worst.severity;
  }
  if (serious.size() > 1) findings.headline += fmt::format(" (and {} more)", serious.size() - 1);
  return findings;
}

std::string read_top(const WatchedServers& servers, const Snapshot& snapshot, const std::string& group_by,
                     size_t screen_width) {
  const TemporaryMemoryScope scope;
  std::string text;
  servers.for_each_history([&](const HistorySource& source) {
    text += heading_if_several(servers, source);
    text += format_top(source, window_before(snapshot, kRecentSeconds), group_by, TableLayout{screen_width});
  });
  return text;
}

}  // namespace fastpaths
