// See statement_report.h.
#include "locks/server/statement_report.h"

#include "board/statistics.h"
#include "extension/core/globals.h"
#include "history/server/stored_text.h"
#include "locks/server/statement_identity.h"

namespace fastpaths {
namespace {

// What Parse and Bind left for the statement's end.
struct Unfinished {
  QueryKey key;
  StatementLocks locks;
  decltype(QueryText::text) text;  // only if it may be logged
} unfinished;

// The start of the last statement that was counted as a call. Over the extended protocol its commit comes
// later.
Timestamp counted_statement;

const StatementState& statement() { return backend.statement(); }
const StatementLocks& statement_locks() { return backend.locks().statement_locks(); }

// Until the executor starts, the locks are planning's, unless the plan came from the cache.
bool was_preparation_planning(MessageEnd ending) {
  return statement().was_planned() || (ending == MessageEnd::kStatementFailed && !statement().is_executing());
}

// Returns whether the statement has now been counted as a call.
bool add_to_query(MessageEnd ending, bool counted, bool by_workers) {
  const Attributed owed = backend.locks().take_overflows_for_query();
  const uint64_t total = owed.overflows[kPreparing] + owed.overflows[kPlanning] + owed.overflows[kExecuting];
  if (total == 0 && !by_workers) return counted;
  QueryTable::Values values{};
  values[kOverflowedCalls] = counted || leader_entry() != nullptr ? 0 : 1;
  values[kPlanOverflows] =
      owed.overflows[kPlanning] + (was_preparation_planning(ending) ? owed.overflows[kPreparing] : 0);
  values[kExecOverflows] = total - values[kPlanOverflows];
  values[kPeakLocks] = statement_locks().peak_held;
  values[kLastOverflow] = values[kLastUsed] = GetCurrentTimestamp();
  const QueryKey key = statement_key();
  add_to_queries(key, values, total != 0 ? owed.epoch : board.epoch(),
                 owed.any_transient || key.query_id == 0 ? EvictionPolicy::kEvictFirst
                                                         : EvictionPolicy::kLeastRecentlyUsed);
  return true;
}

void add_to_diagnoses(const QueryKey& key, uint64_t workers_overflows) {
  Diagnoser& diagnoser = backend.locks().finish_diagnosis();
  BackendEntry& backend_entry = backend.own().entry();
  if (workers_overflows != 0)
    diagnoser.workers_reported(workers_overflows, backend_entry.workers_example_relation.get());
  if (diagnoser.is_empty()) return;
  if (BackendEntry* leader = leader_entry()) {
    const auto [overflows, sample] = diagnoser.hand_over();
    leader->workers_example_relation.set(sample);
    return leader->workers_overflows.add(overflows);
  }
  const auto [epoch, since_reset] = join_current_epoch(board, backend_entry);
  diagnoser.flush(board.diagnoses(epoch, backend.own().proc_number()), key, statement_session_user(),
                  since_reset + workers_overflows, GetCurrentTimestamp());
}

void queue_spike(uint64_t query_id, const StatementLocks& locks) {
  if (std::max<uint64_t>(locks.peak_added, locks.overflows) < static_cast<uint64_t>(settings.spike_min_locks))
    return;
  const Spike spike{0,        GetCurrentTimestamp(), MyProcPid,       MyDatabaseId,
                    query_id, locks.requests,        locks.overflows, statement_session_user()};
  BackendEntry& backend_entry = backend.own().entry();
  if (!board.spike_queue(backend.own().proc_number()).push(spike))
    backend_entry.counters[kDroppedSpikes].increment();
}

bool may_log() {
  return settings.log_min_overflows >= 0 && backend.locks().is_counting() && CritSectionCount == 0;
}

// We may be in the midst of sending a message, even an error: no interrupt, callback or client may hear of
// this.
void write_log(std::string_view text, const StatementLocks& locks) {
  if (locks.overflows < static_cast<uint64_t>(settings.log_min_overflows) ||
      (text.empty() && locks.overflows == 0))
    return;
  HOLD_INTERRUPTS();
  ErrorContextCallback* const callbacks = std::exchange(error_context_stack, nullptr);
  ereport(
      LOG_SERVER_ONLY,
      errmsg("fast-path overflows: " UINT64_FORMAT " of " UINT64_FORMAT " lock requests  statement: %.*s",
             locks.overflows, locks.requests, static_cast<int>(text.size()), text.empty() ? "" : text.data()),
      errhidestmt(true));
  error_context_stack = callbacks;
  RESUME_INTERRUPTS();
}

// A client may parse one statement and go on with another.
void finish_abandoned_statement() {
  const StatementLocks& locks = unfinished.locks;
  add_to_diagnoses(unfinished.key, 0);
  queue_spike(unfinished.key.query_id, locks);
  if (may_log()) write_log(unfinished.text.view(), locks);
  backend.locks().subtract_abandoned_statement(locks);
}

}  // namespace

void report_statement(MessageEnd ending) {
  static bool counted;
  if (statement_locks().was_partly_reported && unfinished.key.query_id != 0 &&
      unfinished.key.query_id != statement().query_id())
    finish_abandoned_statement();
  const bool after_completion = statement().is_between_messages();
  if (!statement_locks().was_partly_reported)
    counted = after_completion && counted_statement == GetCurrentStatementStartTimestamp();
  AtomicValue<uint64_t>& from_workers = backend.own().entry().workers_overflows;
  const uint64_t workers_overflows =
      ending != MessageEnd::kParseOrBind && from_workers.get() != 0 ? from_workers.take() : 0;
  // A statement without an id is known by its text. Workers find that by its position in the message, and the
  // leader must find it in the same way to share their row.
  if (workers_overflows != 0 && statement().query_id() == 0) backend.statements().forget_location();
  // The server does not always tell the id of a cached plan at Bind. Then Execute will.
  if (ending != MessageEnd::kParseOrBind || statement().query_id() != 0 || statement().was_planned())
    counted = add_to_query(ending, counted, workers_overflows != 0);

  if (ending == MessageEnd::kParseOrBind) {
    backend.locks().mark_as_partly_reported();
    unfinished.key = statement_key();
    unfinished.locks = statement_locks();
    if (may_log()) unfinished.text.assign(cut_to_stored_size(statement_text(), GetDatabaseEncoding()));
    return;
  }
  if (statement_locks().overflows + workers_overflows != 0)
    add_to_diagnoses(statement_key(), workers_overflows);
  if (counted) counted_statement = GetCurrentStatementStartTimestamp();
  queue_spike(statement().query_id(), statement_locks());
  // The message that says we are ready for more ends no statement, unless the commit before it overflowed.
  if (may_log() && (!after_completion || statement_locks().overflows != 0))
    write_log(statement_text(), statement_locks());
}

}  // namespace fastpaths
