// Runs a user's query through SPI, and finds the query's locks by comparing the backend's LOCALLOCK table
// before and after.
#include "locks/server/query_probe.h"

#include "extension/core/globals.h"
#include "locks/server/plan_examination.h"
#include "pg/catalog.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

bool is_probe_in_progress;

void reject_query(int sqlstate, const char* message, const char* hint) {
  ereport(ERROR, errcode(sqlstate), errmsg("%s", message), errhint("%s", hint));
}

// ---- Finding the peak number of locks ----

struct PeakSearch {
  QueryProbe probe;            // a copy, because the original is on the stack, which an error can unwind
  QueryProbe::PeakLocks peak;  // the largest set of locks so far
};

// This is set only during run_and_find_peak_locks(), and points into the probe's memory context.
PeakSearch* peak_search;

ExecutorEnd_hook_type prev_ExecutorEnd_hook;

// If the query holds more locks now than at its peak so far, records the current locks as the peak.
void update_lock_peak() {
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "pg_fastpaths peak", ALLOCSET_DEFAULT_SIZES);
  MemoryContext old_context = MemoryContextSwitchTo(scratch);

  Vector<WeakLock>& peak_locks = peak_search->peak.locks;
  Vector<WeakLock> current_locks = peak_search->probe.taken_locks().locks;
  // Locks on sequences are left out, because pg_fast_check() finds the sequences in the plans instead.
  // Recognizing a sequence takes a catalog lookup, so this step is skipped if this cannot be a new peak
  // anyway.
  if (current_locks.size() > peak_locks.size()) {
    const auto is_on_sequence = [](const WeakLock& lock) { return is_sequence(lock.relid); };
    const WeakLock* end = std::remove_if(current_locks.begin(), current_locks.end(), is_on_sequence);
    current_locks.resize(end - current_locks.begin());
  }
  if (current_locks.size() > peak_locks.size()) {
    peak_locks.resize(0);
    for (const WeakLock& lock : current_locks) peak_locks.push_back(lock);
  }

  MemoryContextSwitchTo(old_context);
  MemoryContextDelete(scratch);
}

// ExecutorEnd() releases the locks on the indexes of the tables that were written, so the locks must be
// counted before it runs.
void update_peak_at_executor_end(QueryDesc* query) {
  if (peak_search != nullptr && OidIsValid(first_result_relation(query->plannedstmt))) update_lock_peak();
  prev_ExecutorEnd_hook(query);
}

// The abort of a subtransaction releases its locks without a call of ExecutorEnd(), so a peak may be missed.
void note_subtransaction_abort(SubXactEvent event, SubTransactionId /*subtransaction*/,
                               SubTransactionId /*parent*/, void* /*unused*/) {
  if (peak_search != nullptr && event == SUBXACT_EVENT_ABORT_SUB) peak_search->peak.is_complete = false;
}

// The hooks are never removed, because another library may have installed a hook that calls ours.
void install_peak_hooks_once() {
  if (prev_ExecutorEnd_hook != nullptr) return;
  RegisterSubXactCallback(note_subtransaction_abort, nullptr);
  prev_ExecutorEnd_hook = ExecutorEnd_hook != nullptr ? ExecutorEnd_hook : standard_ExecutorEnd;
  ExecutorEnd_hook = update_peak_at_executor_end;
}

// ---- Other callbacks ----

struct InferredParameters {
  Oid* types;
  int count;
};

// Makes the parser accept parameters such as $1, and infer their types.
void infer_parameter_types(ParseState* state, void* argument) {
  auto* parameters = static_cast<InferredParameters*>(argument);
  setup_parse_variable_parameters(state, &parameters->types, &parameters->count);
}

void on_probe_memory_deleted(void* /*unused*/) {
  backend.locks().set_request_listener(nullptr);
  backend.locks().set_plan_listener(nullptr);
  is_probe_in_progress = false;
  peak_search = nullptr;
}

}  // namespace

QueryProbe::QueryProbe(const char* function_name, const char* query, bool execute)
    : function_name_(function_name), query_(query), execute_(execute) {
  // The lock tap, our callbacks in the LOCALLOCK table, counts nothing if it has failed its self-test.
  if (!board.lock_tap_works() || !backend.locks().is_counting()) {
    reject_query(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "lock requests are not being counted",
                 "Turn pg_fastpaths.track_locks on, and check that pg_fast_info.lock_tap is true.");
  }
  if (is_probe_in_progress) {
    reject_query(
        ERRCODE_FEATURE_NOT_SUPPORTED, psprintf("%s cannot explain itself", function_name),
        "Do not call pg_fast_explain() or pg_fast_check() from a query that one of them is examining.");
  }

  // The caller's request listener, which runs inside the lock manager, may write to this context. On abort,
  // the server frees the calling query's memory before it has released all locks. So this context is a child
  // of the transaction's context, and not of the query's.
  memory_ = AllocSetContextCreate(CurTransactionContext, "pg_fastpaths query probe", ALLOCSET_SMALL_SIZES);
  auto* callback =
      static_cast<MemoryContextCallback*>(MemoryContextAllocZero(memory_, sizeof(MemoryContextCallback)));
  callback->func = on_probe_memory_deleted;
  MemoryContextRegisterResetCallback(memory_, callback);
  is_probe_in_progress = true;
}

void QueryProbe::analyze() {
  MemoryContext old_context = MemoryContextSwitchTo(memory_);
  held_before_ = held_weak_locks();
  MemoryContextSwitchTo(old_context);

  auto* parameters = allocate<InferredParameters>(1);
  spi_plan_ = SPI_prepare_params(query_, infer_parameter_types, parameters, CURSOR_OPT_PARALLEL_OK);
  if (list_length(SPI_plan_get_plan_sources(spi_plan_)) != 1) {
    reject_query(ERRCODE_INVALID_PARAMETER_VALUE, psprintf("%s takes exactly one statement", function_name_),
                 "Call it once for each statement.");
  }
  if (execute_ && parameters->count > 0) {
    reject_query(ERRCODE_UNDEFINED_PARAMETER, "cannot execute a query with parameters",
                 "Replace the parameters with values, or leave execute false to see the generic plan's "
                 "locks.");
  }
}

const List* QueryProbe::plan() {
  // ReleaseCachedPlan() is not needed, because the plan is in SPI's memory, which SPI_finish() frees.
  const CachedPlan* cached_plan = SPI_plan_get_cached_plan(spi_plan_);
  for (const auto* statement : ListElements<PlannedStmt>(cached_plan->stmt_list)) {
    if (statement->commandType == CMD_UTILITY) {
      if (execute_) return NIL;
      reject_query(ERRCODE_FEATURE_NOT_SUPPORTED, "a utility statement has no plan to explain",
                   "Pass execute => true to run it, in a transaction that you can roll back.");
    }
    check_plan_privileges(statement);
  }
  return cached_plan->stmt_list;
}

void QueryProbe::run() {
  SPIExecuteOptions options{};
  options.dest = None_Receiver;
  const int result = SPI_execute_plan_extended(spi_plan_, &options);
  if (result < 0) {
    reject_query(ERRCODE_FEATURE_NOT_SUPPORTED,
                 psprintf("this statement cannot run inside %s", function_name_),
                 "Transaction control, and COPY from or to the client, are not supported.");
  }
}

QueryProbe::PeakLocks QueryProbe::run_and_find_peak_locks() {
  // COPY FROM releases its locks on indexes without calling ExecutorEnd(), so its peak would be missed.
  const auto* source = node_as<CachedPlanSource>(linitial(SPI_plan_get_plan_sources(spi_plan_)));
  if (source->commandTag == CMDTAG_COPY) {
    reject_query(ERRCODE_FEATURE_NOT_SUPPORTED, psprintf("%s does not support COPY", function_name_),
                 "Pass it an INSERT or a SELECT of the same rows.");
  }
  install_peak_hooks_once();

  MemoryContext old_context = MemoryContextSwitchTo(memory_);
  peak_search = new (allocate<PeakSearch>(1)) PeakSearch{*this, {}};
  peak_search->peak.is_complete = true;
  MemoryContextSwitchTo(old_context);

  run();
  update_lock_peak();
  const PeakLocks& peak = peak_search->peak;
  peak_search = nullptr;

  // The result is copied to the caller's memory context, so that it outlives finish().
  PeakLocks result{};
  result.is_complete = peak.is_complete;
  for (const WeakLock& lock : peak.locks) result.locks.push_back(lock);
  return result;
}

// Taking a lock that is already held raises LOCALLOCK.nLocks, which then stays raised until the transaction
// ends. So a raised count shows that the query also needs a lock that was held before.
QueryProbe::TakenLocks QueryProbe::taken_locks() const {
  TakenLocks result{};
  for (const WeakLock& lock : held_weak_locks()) {
    const auto [earlier_lock, end] = std::equal_range(held_before_.begin(), held_before_.end(), lock);
    const bool was_held_before = earlier_lock != end;
    if (was_held_before && lock.times_held <= earlier_lock->times_held) continue;
    result.locks.push_back(lock);
    if (was_held_before) ++result.already_held_count;
  }
  return result;
}

void QueryProbe::finish() { MemoryContextDelete(memory_); }

}  // namespace fastpaths
