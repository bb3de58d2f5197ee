// See metrics.h.
#include "cli/reports/metrics.h"

#include <fmt/core.h>

#include <boost/locale/encoding_utf.hpp>

#include "cli/reports/json.h"
#include "cli/source/reported_states.h"
#include "cli/text/output.h"

namespace fastpaths {
namespace {

// The format has escapes for only three characters, so other controls become question marks.
std::string label(std::string_view name, std::string_view value) {
  using boost::locale::conv::utf_to_utf;
  std::u32string text;
  for (const char32_t c : utf_to_utf<char32_t>(to_valid_utf8(value))) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? U'n' : is_control_character(c) ? U'?' : c;
  }
  return fmt::format("{}=\"{}\"", name, utf_to_utf<char>(text));
}

// The samples of one metric have to stand together, whichever server they are from.
class Exposition {
 public:
  void start_server(const ServerInfo& server) {
    server_ = fmt::format("{},{},port=\"{}\"", label("cluster_name", server.cluster_name),
                          label("data_directory", server.data_directory), server.port);
  }

  // Makes this the metric that sample() adds to.
  Exposition& metric(std::string_view name, std::string_view type, std::string_view help) {
    const std::string full_name = fmt::format("pg_fastpaths_{}", name);
    const auto is_it = [&](const Family& family) { return family.name == full_name; };
    current_ = std::find_if(families_.begin(), families_.end(), is_it) - families_.begin();
    if (current_ == families_.size())
      families_.push_back(
          {full_name, fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", full_name, help, type)});
    return *this;
  }

  template <class Number>
  void sample(Number value, const std::string& more_labels = "", std::string_view suffix = "") {
    Family& family = families_[current_];
    family.text += fmt::format("{}{}{{{}{}{}}} {}\n", family.name, suffix, server_,
                               more_labels.empty() ? "" : ",", more_labels, value);
  }

  void counter(std::string_view name, std::string_view help, uint64_t value) {
    metric(name, "counter", help).sample(value);
  }

  template <class Number>
  void gauge(std::string_view name, std::string_view help, Number value) {
    metric(name, "gauge", help).sample(value);
  }

  std::string text() const {
    std::string all;
    for (const Family& family : families_) all += family.text;
    return all;
  }

 private:
  struct Family {
    std::string name;
    std::string text;
  };

  std::vector<Family> families_;
  size_t current_ = 0;
  std::string server_;
};

template <class Micros>
double seconds(Micros micros) {
  return static_cast<double>(micros) / 1e6;
}

void add_locks(Exposition& out, const ServerInfo& server, const ServerTotals& totals) {
  out.gauge("lock_tap_up", "Whether lock requests can be counted.", totals.locks ? 1 : 0);
  out.gauge("lock_slots", "Fast-path slots of each backend.", slots_at_size(server.size_index));
  if (!totals.locks) return;
  const Counts& counts = *totals.locks;
  out.counter("lock_requests_total", "Weak lock requests on relations.", counts.requests());
  out.counter("lock_fastpath_total", "Requests that took a fast-path slot.", counts[kFastpath]);
  out.counter("lock_overflows_total", "Requests that found no free slot.", counts[kOverflows]);
  out.counter("lock_strong_conflicts_total", "Requests kept off the fast path by a strong lock.",
              counts[kStrongConflicts]);
  out.counter("transactions_total", "Transactions ended.", counts.transactions());
  out.counter("overflowed_transactions_total", "Transactions with an overflow.",
              counts.overflowed_transactions(server.size_index));
  out.counter("unattributed_overflows_total", "Overflows that found the table of relations full.",
              totals.unattributed_overflows);
  out.counter("dropped_spikes_total", "Lock spikes lost to a full queue.", counts[kDroppedSpikes]);
  out.metric("shared_lock_requests_total", "counter", "Requests that went to the shared lock table.");
  for (size_t type = 0; type < kLockTypes; ++type)
    out.sample(shared_requests(counts, type), label("locktype", kLockTypeNames[type]));
}

void add_lock_table(Exposition& out, const LockTableTotals& table) {
  out.gauge("lock_table_capacity", "Nominal size of the shared lock table.", table.capacity);
  if (table.used) out.gauge("lock_table_used", "How much of that is taken.", *table.used);
  out.counter("lock_table_exhaustions_total", "Requests that found no room in it, and failed.",
              table.exhaustions);
}

void add_exits(Exposition& out, const ServerTotals& totals) {
  out.metric("exit_duration_seconds", "histogram", "Time that backends took to exit.");
  uint64_t exits = 0;
  for (size_t i = 0; i < kBucketBounds.size(); ++i) {
    exits += totals.exits_by_time[i];
    if (i % 3 == 0)
      out.sample(exits, fmt::format("le=\"{}\"", seconds(kBucketBounds[i])),
                 "_bucket");  // 1 and 3 of each decade
  }
  exits += totals.exits_by_time.back();
  out.sample(exits, "le=\"+Inf\"", "_bucket");
  out.sample(seconds(totals.exit_micros), "", "_sum");
  out.sample(exits, "", "_count");
}

void add_processes(Exposition& out, const LiveBoard& source, const ServerTotals& totals) {
  int64_t oldest_transaction = 0;
  size_t in_lock_manager = 0;
  const std::vector<ProcessRow> rows = source.processes(ProcessScope::kChildren);
  const StateCounts by_state = count_by_state(rows);
  for (const ProcessRow& row : rows) {
    if (reported_state(row) != kBackgroundProcess && row.transaction_start != 0)
      oldest_transaction = std::max(oldest_transaction, row.as_of - row.transaction_start);
    if (is_on_lock_manager(row.wait_event_type, row.wait_event)) ++in_lock_manager;
  }

  const bool fresh = totals.collector_is_up;
  out.metric("processes", "gauge", "Client backends by state, and all other processes as background.");
  for (size_t state = 0; state < kReportedStates; ++state)
    if (fresh || state != kWaitingClient)
      out.sample(by_state[state], label("state", kReportedStateNames[state]));
  out.gauge("max_connections", "The setting of that name.", source.server().max_connections);
  out.gauge("reserved_connections", "How many of those are closed to ordinary roles.",
            source.server().reserved_connections);
  out.gauge("oldest_transaction_seconds", "Age of the oldest transaction of a client.",
            seconds(oldest_transaction));
  if (const std::optional<MappedMemory> memory = total_mapped_memory(rows)) {
    out.gauge("page_table_bytes", "Page tables of all the postmaster's children.", memory->page_table_bytes);
    out.gauge("mapped_bytes", "Shared memory that they have touched, counted once for each.",
              memory->mapped_bytes);
  }
  out.gauge("collector_up", "Whether the collector has run in the last three seconds.", fresh ? 1 : 0);
  if (!fresh) return;
  out.gauge("lock_manager_waiters", "Processes that wait on LWLock:LockManager.", in_lock_manager);
  out.gauge("in_recovery", "Whether the server is a standby, or recovering.", totals.is_in_recovery ? 1 : 0);
}

}  // namespace

std::string format_metrics(const LiveBoards& boards) {
  Exposition out;
  for (const auto& source : boards) {
    const ServerTotals totals = source->totals();
    out.start_server(source->server());
    add_locks(out, source->server(), totals);
    add_lock_table(out, totals.lock_table);
    if (totals.pin_spills)
      out.counter("pin_spills_total", "Buffer pins that spilled from the eight-entry array.",
                  *totals.pin_spills);
    out.counter("connects_total", "Client connections that became ready for a query.", totals.connects);
    out.metric("connect_seconds_total", "counter", "Time that those took to become ready.")
        .sample(seconds(totals.connect_micros));
    add_exits(out, totals);
    out.metric("sampled_seconds_total", "counter",
               "Time of processes at work, by what they were seen to wait for.");
    for (size_t i = 0; i < kWaitTypes.size(); ++i)
      out.sample(seconds(totals.sampled_ms[i] * 1000), label("wait_event_type", kWaitTypes[i]));
    out.metric("lock_manager_seconds_total", "counter", "Of that, the time on LWLock:LockManager.")
        .sample(seconds(totals.lock_manager_ms * 1000));
    add_processes(out, *source, totals);
  }
  return out.text();
}

}  // namespace fastpaths
