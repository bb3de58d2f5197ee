// Defines the metrics of --metrics, and writes them in Prometheus's text format. Most values come from each
// server's board, which is the extension's shared memory segment. docs/monitoring.md lists the metrics.
#include "cli/reports/metrics.h"

#include <fmt/format.h>

#include <boost/locale/encoding_utf.hpp>
#include <numeric>

#include "cli/reports/json.h"
#include "cli/source/reported_states.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

// Returns name="value". The format requires valid UTF-8, and can escape only a backslash, a double quote and
// a newline. Any other control character becomes a question mark.
std::string format_label(std::string_view name, std::string_view value) {
  using boost::locale::conv::utf_to_utf;
  std::u32string escaped;
  for (const char32_t character : utf_to_utf<char32_t>(to_valid_utf8(value))) {
    switch (character) {
      case U'\\': escaped += U"\\\\"; break;
      case U'"': escaped += U"\\\""; break;
      case U'\n': escaped += U"\\n"; break;
      default: escaped += is_control_character(character) ? U'?' : character;
    }
  }
  return fmt::format("{}=\"{}\"", name, utf_to_utf<char>(escaped));
}

// Collects samples (Prometheus's word for a line with a value) one server at a time, and returns them grouped
// by metric. The format requires all the samples of a metric to be together.
class MetricWriter {
 public:
  // The samples that are added after this call get the labels of this server.
  void start_server(const ServerInfo& server) {
    server_labels_ = fmt::format("{},{},port=\"{}\"", format_label("cluster_name", server.cluster_name),
                                 format_label("data_directory", server.data_directory), server.port);
  }

  // The samples that are added after this call belong to this metric. If the metric already has samples of
  // another server, the new samples follow them.
  void start_metric(std::string_view name, std::string_view type, std::string_view help) {
    const std::string full_name = fmt::format("pg_fastpaths_{}", name);
    for (current_metric_ = 0; current_metric_ < metrics_.size(); ++current_metric_)
      if (metrics_[current_metric_].name == full_name) return;
    metrics_.push_back({full_name, fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", full_name, help, type)});
  }

  // `name_suffix` is for the series of a histogram, such as "_bucket".
  template <class Number>
  void add_sample(Number value, const std::string& extra_label = "", std::string_view name_suffix = "") {
    Metric& metric = metrics_[current_metric_];
    const std::string labels = extra_label.empty() ? server_labels_ : server_labels_ + "," + extra_label;
    metric.lines += fmt::format("{}{}{{{}}} {}\n", metric.name, name_suffix, labels, value);
  }

  // These two functions add a metric that has one sample for each server.
  template <class Number>
  void add_counter(std::string_view name, std::string_view help, Number value) {
    start_metric(name, "counter", help);
    add_sample(value);
  }

  template <class Number>
  void add_gauge(std::string_view name, std::string_view help, Number value) {
    start_metric(name, "gauge", help);
    add_sample(value);
  }

  std::string text() const {
    std::string text;
    for (const Metric& metric : metrics_) text += metric.lines;
    return text;
  }

 private:
  struct Metric {
    std::string name;
    std::string lines;  // the HELP and TYPE lines, and the samples so far
  };

  std::vector<Metric> metrics_;
  size_t current_metric_ = 0;  // an index into metrics_
  std::string server_labels_;
};

template <class Integer>
double micros_to_seconds(Integer micros) {
  return static_cast<double>(micros) / kMicrosPerSecond;
}

void add_lock_metrics(MetricWriter& writer, const ServerInfo& server, const ServerTotals& totals) {
  // The lock tap is our callback in each backend's local lock table, which counts the lock requests.
  writer.add_gauge("lock_tap_up", "Whether lock requests can be counted.", totals.locks ? 1 : 0);
  writer.add_gauge("lock_slots", "Fast-path slots of each backend.", slots_at_size(server.size_index));
  if (!totals.locks) return;

  const Counts& counts = *totals.locks;
  writer.add_counter("lock_requests_total", "Weak lock requests on relations.", counts.requests());
  writer.add_counter("lock_fastpath_total", "Weak requests that got a fast-path slot.",
                     counts[kFastPathGrants]);
  writer.add_counter("lock_overflows_total", "Weak requests that found no free fast-path slot.",
                     counts[kOverflows]);
  writer.add_counter("lock_strong_conflicts_total",
                     "Weak requests that a strong lock kept off the fast path.", counts[kStrongConflicts]);
  writer.add_counter("transactions_total", "Transactions that have ended.", counts.transactions());
  writer.add_counter("overflowed_transactions_total", "Transactions with a fast-path overflow.",
                     counts.overflowed_transactions(server.size_index));
  writer.add_counter("unattributed_overflows_total",
                     "Overflows not attributed to a relation, because the table of relations was full.",
                     totals.unattributed_overflows);
  writer.add_counter("dropped_spikes_total", "Lock spikes that were lost because a backend's queue was full.",
                     counts[kDroppedSpikes]);
  writer.start_metric("shared_lock_requests_total", "counter",
                      "Requests that went to the shared lock table.");
  for (size_t type = 0; type < kLockTypeCount; ++type)
    writer.add_sample(shared_table_requests(counts, type), format_label("locktype", kLockTypeNames[type]));
}

void add_lock_table_metrics(MetricWriter& writer, const LockTableTotals& table) {
  writer.add_gauge("lock_table_capacity", "Nominal size of the shared lock table.", table.capacity);
  if (table.used)
    writer.add_gauge("lock_table_used", "How much of the shared lock table's size is in use.", *table.used);
  writer.add_counter("lock_table_exhaustions_total",
                     "Requests that failed because the shared lock table was full.", table.exhaustions);
}

void add_pin_metric(MetricWriter& writer, const ServerTotals& totals) {
  if (!totals.pin_spills) return;
  writer.add_counter("pin_spills_total", "Buffer pins that did not fit in a backend's eight-entry array.",
                     *totals.pin_spills);
}

void add_connect_metrics(MetricWriter& writer, const ServerTotals& totals) {
  writer.add_counter("connects_total", "Client connections that became ready for a query.", totals.connects);
  writer.add_counter("connect_seconds_total",
                     "Time that client connections took to become ready for a query.",
                     micros_to_seconds(totals.connect_micros));
}

// An error is counted when it is logged, so the counters are left out while log_min_messages hides errors.
void add_error_metrics(MetricWriter& writer, const ServerTotals& totals) {
  if (!totals.counts_errors) return;
  const auto& errors = totals.errors;
  writer.add_counter("errors_total", "Errors that the server's processes have reported.",
                     std::accumulate(errors.begin(), errors.end(), uint64_t{0}));
  writer.add_counter("deadlocks_total", "Transactions that failed because of a deadlock.",
                     errors[kDeadlockError]);
  writer.add_counter("lock_timeouts_total", "Statements that lock_timeout has cancelled.",
                     errors[kLockTimeoutError]);
  writer.add_counter("predicate_lock_exhaustions_total",
                     "Statements that found the table of predicate locks full.",
                     errors[kPredicateLocksFullError]);
  if (!totals.counts_refused_connections) return;
  writer.add_counter("refused_connections_total",
                     "Connections that were refused because of max_connections or a CONNECTION LIMIT.",
                     errors[kServerFullError] + errors[kConnectionLimitError]);
}

void add_horizon_metrics(MetricWriter& writer, const HorizonSummary& horizon) {
  writer.start_metric("xmin_age", "gauge",
                      "Age in transactions of the oldest xmin, by the kind of its holder.");
  for (size_t kind = 0; kind < kHolderKindCount; ++kind)
    writer.add_sample(horizon.xmin_ages[kind], format_label("kind", kHolderKindNames[kind]));
  writer.add_gauge("catalog_xmin_age",
                   "Age in transactions of the oldest catalog_xmin of a replication slot.",
                   horizon.catalog_xmin_age);
  writer.add_gauge("slot_retained_wal_bytes", "The most WAL that one replication slot retains.",
                   horizon.retained_wal_bytes);
  writer.add_gauge("xids_left", "Transaction ids that are left before the server refuses new ones.",
                   ids_left_at_age(horizon.oldest_xid_age));
}

void add_limit_metrics(MetricWriter& writer, const ServerTotals& totals) {
  const auto& calls = totals.calls_past_limits;
  writer.add_counter("subtransaction_overflows_total", "Transactions that used more than 64 subtransactions.",
                     calls[kSavepointOverflow] + calls[kExceptionBlockOverflow]);
  writer.add_counter("large_temp_statements_total",
                     "Statements that wrote 100 MB or more of temporary files.", calls[kLargeTemporaryFiles]);
  writer.add_counter("slower_plans_total",
                     "Changes of plan after which a statement's calls were much slower.",
                     totals.slower_plans);
  if (totals.horizon) add_horizon_metrics(writer, *totals.horizon);
  if (const std::optional<MultiXactSummary>& multixacts = totals.multixacts) {
    writer.add_gauge("multixacts_left", "MultiXacts that are left before the server refuses new ones.",
                     ids_left_at_age(multixacts->oldest_age));
    writer.add_counter("multixacts_total", "MultiXacts that have been created.", multixacts->created);
    writer.add_counter("multixact_members_total", "Members of the MultiXacts that have been created.",
                       multixacts->created_members);
  }
  if (totals.memory) {
    writer.add_gauge("private_bytes", "Private memory of all the server's processes.",
                     totals.memory->total_bytes);
    writer.add_gauge("largest_private_bytes", "Private memory of the largest process.",
                     totals.memory->largest_bytes);
  }
}

void add_exit_histogram(MetricWriter& writer, const ServerTotals& totals) {
  // To limit the number of series, only every third bound is reported: 10 us, 30 us, 100 us, and so on.
  constexpr size_t kBoundStep = 3;
  writer.start_metric("exit_duration_seconds", "histogram", "Time that backends took to exit.");
  uint64_t cumulative_exits = 0;
  for (size_t i = 0; i < kExitBucketBounds.size(); ++i) {
    cumulative_exits += totals.exit_time_histogram[i];
    if (i % kBoundStep != 0) continue;
    const std::string bound_label = fmt::format("le=\"{}\"", micros_to_seconds(kExitBucketBounds[i]));
    writer.add_sample(cumulative_exits, bound_label, "_bucket");
  }
  cumulative_exits += totals.exit_time_histogram.back();  // the last bucket has no upper bound
  writer.add_sample(cumulative_exits, "le=\"+Inf\"", "_bucket");
  writer.add_sample(micros_to_seconds(totals.exit_micros), /*extra_label=*/"", "_sum");
  writer.add_sample(cumulative_exits, /*extra_label=*/"", "_count");
}

void add_sampled_time_metrics(MetricWriter& writer, const ServerTotals& totals) {
  writer.start_metric("sampled_seconds_total", "counter",
                      "Sampled time of active processes, by wait event type.");
  for (size_t i = 0; i < kWaitEventTypes.size(); ++i) {
    writer.add_sample(micros_to_seconds(totals.sampled_ms[i] * 1000),
                      format_label("wait_event_type", kWaitEventTypes[i]));
  }
  writer.add_counter("lock_manager_seconds_total", "Sampled time that was spent on LWLock:LockManager.",
                     micros_to_seconds(totals.lock_manager_ms * 1000));
}

// Returns microseconds, or zero if no client is in a transaction.
int64_t oldest_client_transaction_age(const std::vector<ProcessRow>& rows) {
  int64_t max_age = 0;
  for (const ProcessRow& row : rows) {
    if (reported_state(row) != kBackgroundProcess && row.transaction_start != 0)
      max_age = std::max(max_age, row.as_of - row.transaction_start);
  }
  return max_age;
}

size_t count_lock_manager_waiters(const std::vector<ProcessRow>& rows) {
  size_t count = 0;
  for (const ProcessRow& row : rows)
    if (is_lock_manager_wait(row.wait_event_type, row.wait_event)) ++count;
  return count;
}

// The waits and the recovery state come from the collector (the background worker that samples the
// processes), so they are left out while it is not running.
void add_process_metrics(MetricWriter& writer, const LiveBoard& board, const ServerTotals& totals) {
  const std::vector<ProcessRow> rows = board.processes(ProcessScope::kChildren);
  const StateCounts state_counts = count_by_state(rows);
  writer.start_metric("processes", "gauge",
                      "Client backends by state, and all other processes as background.");
  for (size_t state = 0; state < kReportedStateCount; ++state) {
    if (state == kWaitingClient && !totals.collector_is_up) continue;
    writer.add_sample(state_counts[state], format_label("state", kReportedStateNames[state]));
  }

  writer.add_gauge("max_connections", "The setting max_connections.", board.server().max_connections);
  writer.add_gauge("reserved_connections", "Connections that ordinary roles cannot use.",
                   board.server().reserved_connections);
  writer.add_gauge("oldest_transaction_seconds", "Age of the oldest client transaction.",
                   micros_to_seconds(oldest_client_transaction_age(rows)));
  if (const std::optional<MappedMemory> memory = total_mapped_memory(rows)) {
    writer.add_gauge("page_table_bytes", "Page tables of all the postmaster's children.",
                     memory->page_table_bytes);
    writer.add_gauge("mapped_bytes",
                     "Shared memory that each child of the postmaster has touched, summed over all children.",
                     memory->mapped_bytes);
  }

  writer.add_gauge("collector_up", "Whether the collector has run in the last three seconds.",
                   totals.collector_is_up ? 1 : 0);
  if (!totals.collector_is_up) return;
  writer.add_gauge("lock_manager_waiters", "Processes that are waiting on LWLock:LockManager.",
                   count_lock_manager_waiters(rows));
  writer.add_gauge("synchronous_standby_wait_seconds",
                   "How long the oldest commit has been waiting for a synchronous standby.",
                   micros_to_seconds(totals.standby_wait_micros));
  writer.add_gauge("in_recovery", "Whether the server is a standby, or is recovering.",
                   totals.is_in_recovery ? 1 : 0);
}

}  // namespace

std::string format_metrics(const LiveBoards& boards) {
  MetricWriter writer;
  for (const auto& board : boards) {
    const ServerTotals totals = board->totals();
    writer.start_server(board->server());
    add_lock_metrics(writer, board->server(), totals);
    add_lock_table_metrics(writer, totals.lock_table);
    add_pin_metric(writer, totals);
    add_connect_metrics(writer, totals);
    add_error_metrics(writer, totals);
    add_limit_metrics(writer, totals);
    add_exit_histogram(writer, totals);
    add_sampled_time_metrics(writer, totals);
    add_process_metrics(writer, *board, totals);
  }
  return writer.text();
}

}  // namespace fastpaths
