// Reports a statement's locks and overflows (weak lock requests that found no free fast-path slot). They go
// to the server log, and to three places on the board (our shared memory segment): the table of queries, the
// table of diagnoses (the causes of overflows), and the queue of spikes (statements with unusually many
// locks).
//
// With the simple query protocol, a statement is reported once. With the extended protocol, it can be
// reported after Parse, after Bind, after Execute, and again after the commit that Sync causes. Therefore:
//
//   - The table of queries is updated after each message, but the statement must count as only one call.
//   - The diagnoses, the log line and the spike wait until the statement ends.
//   - A client can send Parse for one statement and continue with another. The first statement never ends, so
//     each Parse and Bind saves what is needed to report it later.
//
// A parallel worker adds its own overflows to the table of queries. Its leader counts the call, and writes
// the diagnosis.
#include "locks/server/statement_report.h"

#include "board/statistics.h"
#include "extension/core/globals.h"
#include "history/server/stored_text.h"
#include "locks/server/statement_identity.h"

namespace fastpaths {
namespace {

// A statement as it was at the end of its Parse or Bind message.
struct UnfinishedStatement {
  QueryKey key;
  StatementLocks locks;
  decltype(QueryText::text) text;  // set only if the statement may be logged
};
UnfinishedStatement unfinished_statement;

// Whether the current statement has been counted in kOverflowedCalls.
bool is_call_counted;

// The start time of the last finished statement that was counted in kOverflowedCalls. If that statement's
// commit overflows too, this prevents a second count.
Timestamp last_counted_statement_start;

// ---- The table of queries ----

// Early locks are those of the phase kBeforePlanning. They are taken either by parse analysis, which counts
// as planning, or for a cached plan, which counts as execution. A statement that fails before it executes is
// assumed to have had no cached plan.
bool early_locks_count_as_planning(MessageEnd message_end) {
  const bool failed_before_executing =
      message_end == MessageEnd::kStatementFailed && !backend.statement().is_executing();
  return backend.statement().was_planned() || failed_before_executing;
}

[[gnu::hot]] void report_to_query_table(MessageEnd message_end, bool workers_overflowed) {
  const QueryOverflows overflows = backend.locks().take_query_overflows();
  uint64_t in_planning = overflows.by_phase[kPlanning];
  uint64_t in_execution = overflows.by_phase[kExecuting];
  if (early_locks_count_as_planning(message_end)) {
    in_planning += overflows.by_phase[kBeforePlanning];
  } else {
    in_execution += overflows.by_phase[kBeforePlanning];
  }
  const bool has_own_overflows = in_planning + in_execution != 0;
  if (!has_own_overflows && !workers_overflowed) return;

  const bool is_parallel_worker = leader_entry() != nullptr;
  const Timestamp now = GetCurrentTimestamp();
  QueryTable::Values values{};
  if (!is_call_counted && !is_parallel_worker) values[kOverflowedCalls] = 1;
  values[kPlanOverflows] = in_planning;
  values[kExecOverflows] = in_execution;
  values[kPeakLocks] = backend.locks().statement_locks().peak_held;
  values[kLastOverflow] = now;
  values[kLastUsed] = now;

  const QueryKey key = current_query_key();
  // A key that is unlikely to come again must not evict other rows. A query id depends on the OIDs of the
  // query's tables, so the id of a query on a temporary table is short-lived too.
  const bool is_short_lived_key = overflows.has_transient_relation || key.query_id == 0;
  const EvictionPolicy policy =
      is_short_lived_key ? EvictionPolicy::kEvictFirst : EvictionPolicy::kLeastRecentlyUsed;
  const Epoch epoch = has_own_overflows ? overflows.epoch : board.epoch();
  add_to_query_table(key, values, epoch, policy);
  is_call_counted = true;
}

// ---- The table of diagnoses ----

// `worker_overflows` is the number of overflows that this backend's parallel workers have reported.
[[gnu::hot]] void report_diagnoses(const QueryKey& key, uint64_t worker_overflows) {
  Diagnoser& diagnoser = backend.locks().finish_diagnosis();
  BackendEntry& own_entry = backend.own().entry();
  if (worker_overflows != 0)
    diagnoser.add_worker_overflows({worker_overflows, own_entry.workers_example_relation.get()});
  if (diagnoser.is_empty()) return;

  if (BackendEntry* leader = leader_entry()) {
    const WorkerOverflows overflows = diagnoser.take_for_leader();
    leader->workers_example_relation.set(overflows.example_relid);
    leader->workers_overflows.add(overflows.count);
    return;
  }
  const auto [epoch, own_overflows_since_reset] = join_current_epoch(board, own_entry);
  const DiagnosisTable table = board.diagnoses(epoch, backend.own().proc_number());
  diagnoser.flush(table, key, statement_session_user(), own_overflows_since_reset + worker_overflows,
                  GetCurrentTimestamp());
}

// ---- Spikes ----

// The collector (our background worker) later moves the spike from this backend's queue to the ring that
// pg_fast_lock_spikes reads.
[[gnu::hot]] void report_if_spike(uint64_t query_id, const StatementLocks& locks) {
  // A statement that releases locks as it goes can have more overflows than it ever holds locks.
  const uint64_t lock_count = std::max<uint64_t>(locks.peak_added, locks.overflows);
  if (lock_count < static_cast<uint64_t>(settings.spike_min_locks)) return;

  Spike spike{};
  spike.ended_at = GetCurrentTimestamp();
  spike.pid = MyProcPid;
  spike.datid = MyDatabaseId;
  spike.query_id = query_id;
  spike.requests = locks.requests;
  spike.overflows = locks.overflows;
  spike.userid = statement_session_user();
  const bool was_queued = board.spike_queue(backend.own().proc_number()).push(spike);
  if (!was_queued) backend.own().entry().counters[kDroppedSpikes].increment();
}

// ---- The server log ----

bool may_log_overflows() {
  return settings.log_min_overflows >= 0 && backend.locks().is_counting() && CritSectionCount == 0;
}

// Writes the log line, if the statement has reached pg_fastpaths.log_min_overflows.
void log_overflows(std::string_view text, const StatementLocks& locks) {
  if (locks.overflows < static_cast<uint64_t>(settings.log_min_overflows)) return;
  // With log_min_overflows = 0, a line with neither a statement nor an overflow would say nothing.
  if (text.empty() && locks.overflows == 0) return;

  // The backend may be in the middle of sending a message to the client, even an error. So this ereport()
  // must not process interrupts, call error context callbacks, or send anything to the client.
  HOLD_INTERRUPTS();
  ErrorContextCallback* const saved_stack = error_context_stack;
  error_context_stack = nullptr;
  ereport(
      LOG_SERVER_ONLY,
      errmsg("fast-path overflows: " UINT64_FORMAT " of " UINT64_FORMAT " lock requests  statement: %.*s",
             locks.overflows, locks.requests, static_cast<int>(text.size()), text.empty() ? "" : text.data()),
      errhidestmt(true));
  error_context_stack = saved_stack;
  RESUME_INTERRUPTS();
}

// ---- The ends of messages ----

// If the client has left the previous statement unfinished after Parse or Bind, reports that statement now.
void report_abandoned_statement_if_any() {
  if (!backend.locks().statement_locks().was_partly_reported) return;
  const UnfinishedStatement& previous = unfinished_statement;
  const bool is_other_statement =
      previous.key.query_id != 0 && previous.key.query_id != backend.statement().query_id();
  if (!is_other_statement) return;

  report_diagnoses(previous.key, /*worker_overflows=*/0);
  report_if_spike(previous.key.query_id, previous.locks);
  if (may_log_overflows()) log_overflows(previous.text.view(), previous.locks);
  backend.locks().subtract_abandoned_statement(previous.locks);
}

void report_parse_or_bind() {
  // At Bind, the server does not always report the query id of a cached plan. The overflows are then left for
  // Execute, where the id is known.
  const bool has_final_query_id = backend.statement().query_id() != 0 || backend.statement().was_planned();
  if (has_final_query_id) report_to_query_table(MessageEnd::kParseOrBind, /*workers_overflowed=*/false);

  backend.locks().mark_as_partly_reported();
  unfinished_statement.key = current_query_key();
  unfinished_statement.locks = backend.locks().statement_locks();
  if (may_log_overflows())
    unfinished_statement.text.assign(
        truncate_to_stored_size(current_statement_text(), GetDatabaseEncoding()));
}

// Returns the number of overflows that parallel workers have left for this backend on the board, and resets
// that number.
uint64_t take_worker_overflows() {
  AtomicValue<uint64_t>& counter = backend.own().entry().workers_overflows;
  return counter.get() != 0 ? counter.get_and_clear() : 0;
}

// `has_already_ended` means that this report is for what happened after the statement, such as its commit.
void report_end_of_statement(MessageEnd message_end, bool has_already_ended) {
  const StatementLocks& locks = backend.locks().statement_locks();
  const uint64_t worker_overflows = take_worker_overflows();

  // Without a query id, the key is a hash of the text. A parallel worker does not get the statement's
  // location from parse analysis, so it finds the text by splitting the query string. The leader must split
  // it too, to get the same key.
  if (worker_overflows != 0 && backend.statement().query_id() == 0) backend.statements().forget_location();

  report_to_query_table(message_end, worker_overflows != 0);
  if (locks.overflows + worker_overflows != 0) report_diagnoses(current_query_key(), worker_overflows);
  if (is_call_counted) last_counted_statement_start = GetCurrentStatementStartTimestamp();
  report_if_spike(backend.statement().query_id(), locks);

  // A statement that has already ended is logged again only if its commit has overflowed.
  const bool has_something_to_log = !has_already_ended || locks.overflows != 0;
  if (has_something_to_log && may_log_overflows()) log_overflows(current_statement_text(), locks);
}

}  // namespace

[[gnu::hot]] void report_statement(MessageEnd message_end) {
  report_abandoned_statement_if_any();

  // A report between two messages is for work done after the statement has ended, such as its commit.
  const bool has_already_ended = backend.statement().is_between_messages();
  // After a report for Parse or Bind, is_call_counted is still valid. Otherwise the call has been counted
  // only if this is the commit of the statement that was counted last.
  if (!backend.locks().statement_locks().was_partly_reported)
    is_call_counted =
        has_already_ended && last_counted_statement_start == GetCurrentStatementStartTimestamp();

  if (message_end == MessageEnd::kParseOrBind) {
    report_parse_or_bind();
  } else {
    report_end_of_statement(message_end, has_already_ended);
  }
}

}  // namespace fastpaths
