// Produces the advice about locks. It combines two inputs from the board (our shared memory segment). The
// diagnoses say why statements overflowed the fast-path slots, or failed. The activity history, which the
// collector (our background worker) builds by sampling all processes, says how long statements waited on
// LWLock:LockManager.
#include "advice/server/lock_advice.h"

#include "advice/capacity_advice.h"
#include "advice/incident_advice.h"
#include "advice/server/evidence_gatherer.h"
#include "advice/server/query_context.h"
#include "board/statistics.h"
#include "extension/core/globals.h"
#include "history/server/query_texts.h"
#include "lockfree/sort_and_merge.h"
#include "pg/encodings.h"

namespace fastpaths {
namespace {

// ---- Waits on LWLock:LockManager ----

struct LockManagerWaits {
  Vector<StatementWait> by_statement;  // sorted by key
  std::optional<uint64_t> total_ms;    // unset if no wait was sampled and the collector is not running
  uint64_t longest_queue = 0;          // the most processes in a long lock queue during any of these waits
};

// Adds up the waits of each statement, and sorts them by key.
void merge_statement_waits(Vector<StatementWait>& waits) {
  const auto less = [](const StatementWait& a, const StatementWait& b) {
    CHECK_FOR_INTERRUPTS();
    return a.key() < b.key();
  };
  const auto has_same_key = [](const StatementWait& a, const StatementWait& b) { return a.key() == b.key(); };
  const auto add = [](StatementWait& sum, const StatementWait& wait) {
    sum.ms += wait.ms;
    sum.ms_during_long_queue += wait.ms_during_long_queue;
  };
  waits.resize(sort_and_merge(waits.data(), waits.size(), less, has_same_key, add));
}

LockManagerWaits read_lock_manager_waits(const WindowTotals& totals) {
  LockManagerWaits waits;
  if (board.collector_is_fresh(totals.window().until)) waits.total_ms = 0;

  // The history has a "timeline row" for each second or longer period, with the sampled milliseconds by
  // statement and wait event. These two variables describe the row that is being read. queued_ms_per_second
  // is 1000 times the average number of processes that waited for a heavyweight lock during the row.
  size_t first_wait_of_row = 0;
  uint64_t queued_ms_per_second = 0;

  // The length of the lock queue is known only after all samples of the row have been read.
  const auto finish_row = [&] {
    const uint64_t queue_length = queued_ms_per_second / 1000;
    for (size_t i = first_wait_of_row; i < waits.by_statement.size(); ++i) {
      StatementWait& wait = waits.by_statement[i];
      waits.total_ms = waits.total_ms.value_or(0) + wait.ms;
      if (queue_length < kLongLockQueue) continue;
      wait.ms_during_long_queue = wait.ms;
      waits.longest_queue = std::max(waits.longest_queue, queue_length);
    }
    first_wait_of_row = waits.by_statement.size();
    queued_ms_per_second = 0;
  };
  const auto on_row = [&](const TimelineRow& row) {
    CHECK_FOR_INTERRUPTS();
    finish_row();
    // Skip a row that began before the last reset. The overflows behind its waits are no longer counted.
    return row.start() >= board.global_state().stats_reset.get();
  };
  const auto on_sample = [&](const TimelineRow& row, std::string_view encoded_group, uint64_t ms) {
    const SampleGroup group = decode_sample_group(encoded_group);
    if (group.wait_event_type == "Lock") queued_ms_per_second += ms / row.duration_seconds;
    if (!is_lock_manager_wait(group.wait_event_type, group.wait_event)) return;
    StatementWait wait{};
    wait.datid = group.key.datid;
    wait.session_user = group.key.userid;
    wait.query_id = group.query_id();
    wait.ms = ms;
    waits.by_statement.push_back(wait);
  };
  totals.history().for_each_timeline_row(on_row, on_sample);
  finish_row();
  merge_statement_waits(waits.by_statement);
  return waits;
}

// ---- The workload and the findings ----

// Returns the sentence for Workload::top_lock_holders. The sentence leaves out any holder that had only one
// lock, or less than a tenth as many as the largest holder.
const char* describe_top_lock_holders(const LockTableUsage& usage) {
  constexpr uint64_t kMinLocks = 2;
  const uint64_t largest_count = usage.holders[0].locks;
  if (largest_count < kMinLocks) return nullptr;

  const char* text = psprintf(" Of the %llu locks in the table", Count{usage.proclock_entries});
  for (const LockHolder& holder : usage.holders) {
    if (holder.locks < kMinLocks || holder.locks * 10 < largest_count) break;
    const char* name = holder.pid != 0 ? psprintf("pid %d", holder.pid) : "a prepared transaction";
    if (const char* role = quoted_role_name(holder.userid)) name = psprintf("%s (role %s)", name, role);
    text = psprintf("%s, %s held %llu", text, name, Count{holder.locks});
  }
  return psprintf("%s.", text);
}

Workload read_workload(const WindowTotals& totals, const LockManagerWaits& waits) {
  Workload workload = workload_with_server_settings();
  const Timestamp since_whole_second = totals.counted_since() / kMicrosPerSecond * kMicrosPerSecond;
  workload.since = pstrdup(timestamptz_to_str(since_whole_second));
  workload.is_exact = totals.is_exact();
  workload.totals = totals.counts_in_window(total_counts_since_reset(board));
  workload.waited_ms = waits.total_ms;
  const LockTableState& lock_table = board.global_state().lock_table;
  workload.locks_when_full = lock_table.last_usage.get().proclock_entries;
  // last_usage_by_others is from the last failure at which other backends held most of the locks.
  workload.top_lock_holders = describe_top_lock_holders(lock_table.last_usage_by_others.get());
  return workload;
}

// Returns a finding (a diagnosis with its evidence and its rule of advice) for each diagnosis that was made
// during the window.
Vector<Finding> read_findings(const WindowTotals& totals, EvidenceGatherer& gatherer) {
  Vector<Finding> findings;
  for (const DiagnosisTable::Entry& entry : read_entries(board.diagnoses(board.epoch()))) {
    CHECK_FOR_INTERRUPTS();
    if (static_cast<Timestamp>(entry.values[kLastDiagnosed]) < totals.window().since) continue;
    DiagnosisTable::Values values = entry.values;
    for (size_t i = 0; i < kDiagnosisSumCount; ++i) values[i] = totals.value_in_window(entry, i);
    const std::optional<Finding> finding = gatherer.make_finding(entry.key, values);
    // Overflows are counted by the lock tap, our callbacks in the LOCALLOCK table, so their counts cannot be
    // trusted if the tap has failed its self-test. Failures are also seen without the tap.
    if (finding && (board.lock_tap_works() || finding->is_failure())) findings.push_back(*finding);
  }
  return findings;
}

// ---- The texts of statements ----

class StatementTextFinder {
 public:
  explicit StatementTextFinder(const HistorySnapshot& history) : history_(history) {}

  // The texts of the activity history are decoded when the first of them is needed.
  std::string_view text_in_history(const TextKey& key) {
    if (!history_texts_) history_texts_.emplace(history_);
    return history_texts_->find(key);
  }

  // Returns the text that pg_fast_locks_by_query has for the statement, or an empty text.
  std::string_view text_of_finding(const Finding& finding) {
    const QueryTable::Table table = board.queries(board.epoch()).main_table();
    const QueryTable::CellRef cell = table.find(finding.query);
    const uint32_t cell_index = cell ? table.index_of(cell) : QueryTable::kNoCell;
    const QueryText stored = query_table_text(finding.query, cell_index);
    const std::string_view text = stored.text.view();
    if (text.empty()) return {};

    // Sessions of different users share one stored text if they have all done SET ROLE to the same role. One
    // user's text must not be shown as the statement of another user.
    if (stored.session_user != finding.session_user)
      return text_in_history({finding.session_user, finding.query.datid, finding.query.query_id});

    const std::string_view copy{pnstrdup(text.data(), text.size()), text.size()};
    return to_database_encoding(copy, stored.encoding);
  }

 private:
  const HistorySnapshot& history_;
  std::optional<SampledTexts> history_texts_;
};

// ---- The rows ----

void add_row_for_finding(const Finding& finding, const Workload& workload, const IndexUsage& index_usage,
                         StatementTextFinder& texts, Vector<Advice>& rows) {
  const bool is_in_this_database = finding.evidence->other_database == nullptr;
  const bool may_read_statement = may_read_statements_of(finding.session_user);
  const bool hides_waits = is_in_this_database && !may_read_statement;
  std::optional<Advice> advice = advise_on_finding(finding, workload, index_usage, hides_waits);
  if (!advice) return;

  // The overflows of another database are all in one row, which names no statement.
  const bool names_statement = is_in_this_database || finding.is_failure();
  if (names_statement && may_read_statement) {
    advice->query_id = finding.query.query_id;
    advice->query = texts.text_of_finding(finding);
  } else if (names_statement) {
    advice->query = "<insufficient privilege>";
    advice->waited_ms.reset();
  }
  rows.push_back(*advice);
}

uint64_t ms_during_queue(const StatementWait& wait) { return wait.ms_during_long_queue; }
uint64_t ms_outside_queue(const StatementWait& wait) { return wait.ms - wait.ms_during_long_queue; }

// Sets the query of a row to the statement with the largest wait_ms(), if the caller may read that statement.
// There must be at least one wait.
void set_query_to_longest_waiter(Advice& advice, const LockManagerWaits& waits,
                                 uint64_t (*wait_ms)(const StatementWait&), StatementTextFinder& texts) {
  const auto less = [&](const StatementWait& a, const StatementWait& b) { return wait_ms(a) < wait_ms(b); };
  const StatementWait& longest =
      *std::max_element(waits.by_statement.begin(), waits.by_statement.end(), less);
  if (!may_read_statements_of(longest.session_user)) return;
  advice.query_id = longest.query_id;
  advice.query = texts.text_in_history({longest.session_user, longest.datid, longest.query_id});
}

// Explains the waits that merge_findings() has not moved to a finding. Waits during a long queue for
// heavyweight locks are attributed to deadlock checks. Some of the other waits are added to `findings`, and
// the remainder gets a row of the kind "shared_locks".
void explain_remaining_waits(const LockManagerWaits& waits, const Workload& workload,
                             StatementTextFinder& texts, Vector<Finding>& findings, Vector<Advice>& rows) {
  uint64_t deadlock_check_ms = 0;
  uint64_t unexplained_ms = 0;
  for (const StatementWait& wait : waits.by_statement) {
    deadlock_check_ms += ms_during_queue(wait);
    unexplained_ms += ms_outside_queue(wait);
  }

  if (deadlock_check_ms != 0) {
    Advice advice = advise_on_deadlock_checks(deadlock_check_ms, waits.longest_queue, psprintf);
    set_query_to_longest_waiter(advice, waits, ms_during_queue, texts);
    rows.push_back(advice);
  }

  unexplained_ms = attribute_waits_of_later_statements(findings.data(), findings.size(), unexplained_ms,
                                                       non_overflow_shared_requests(workload.totals));
  if (unexplained_ms != 0 && board.lock_tap_works()) {
    Advice advice = advise_on_shared_locks(unexplained_ms, workload);
    set_query_to_longest_waiter(advice, waits, ms_outside_queue, texts);
    rows.push_back(advice);
  }
}

}  // namespace

void add_lock_advice(const WindowTotals& totals, Vector<Advice>& rows) {
  LockManagerWaits waits = read_lock_manager_waits(totals);
  const Workload workload = read_workload(totals, waits);

  EvidenceGatherer gatherer;
  Vector<Finding> findings = read_findings(totals, gatherer);
  const size_t merged_count = merge_findings(findings.data(), findings.size(), waits.by_statement.data(),
                                             waits.by_statement.size(), [] { CHECK_FOR_INTERRUPTS(); });
  findings.resize(merged_count);

  StatementTextFinder texts(totals.history());
  explain_remaining_waits(waits, workload, texts, findings, rows);
  bool has_failures = false;
  for (const Finding& finding : findings) {
    CHECK_FOR_INTERRUPTS();
    if (finding.is_failure()) has_failures = true;
    add_row_for_finding(finding, workload, gatherer.index_usage(finding), texts, rows);
  }

  if (!board.lock_tap_works()) return;

  // A failed transaction was cut short, so it does not show how many slots it needs.
  if (!has_failures && totals.is_exact()) {
    const std::optional<Advice> more_slots = advise_more_slots(workload);
    if (more_slots) rows.push_back(*more_slots);
  }
  const uint64_t unattributed =
      totals.unattributed_in_window(board.global_state().unattributed_overflows.get(board.epoch()));
  if (unattributed != 0) rows.push_back(advise_on_unattributed(unattributed));
}

}  // namespace fastpaths
