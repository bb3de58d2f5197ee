// See trial.h.
#include "locks/server/dry_run.h"

#include "extension/core/globals.h"
#include "locks/server/plan_examination.h"
#include "pg/catalog.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

bool is_under_way;

struct Peak {
  DryRun dry_run;
  Vector<WeakLock> locks;
  bool is_complete;
} * peak;  // in the trial's memory, while it runs
ExecutorEnd_hook_type prev_ExecutorEnd_hook;

void note_peak() {
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "pg_fastpaths peak", ALLOCSET_DEFAULT_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  const auto is_on_sequence = [](const WeakLock& lock) { return is_sequence(lock.relid); };
  Vector<WeakLock> now = peak->dry_run.taken().locks;
  if (now.size() > peak->locks.size())
    now.resize(std::remove_if(now.begin(), now.end(), is_on_sequence) - now.begin());
  if (now.size() > peak->locks.size()) {
    peak->locks.resize(0);
    for (const WeakLock& lock : now) peak->locks.push_back(lock);
  }
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(scratch);
}

void on_subtransaction(SubXactEvent event, SubTransactionId /*id*/, SubTransactionId /*parent*/,
                       void* /*unused*/) {
  if (peak != nullptr && event == SUBXACT_EVENT_ABORT_SUB) peak->is_complete = false;
}

void on_executor_end(QueryDesc* query) {
  if (peak != nullptr && OidIsValid(first_target(query->plannedstmt))) note_peak();
  prev_ExecutorEnd_hook(query);
}

struct Parameters {
  Oid* types;
  int count;
};

void infer_parameters(ParseState* state, void* argument) {
  auto* parameters = static_cast<Parameters*>(argument);
  setup_parse_variable_parameters(state, &parameters->types, &parameters->count);
}

void refuse(int code, const char* message, const char* hint) {
  ereport(ERROR, errcode(code), errmsg("%s", message), errhint("%s", hint));
}

void stop_listening(void* /*unused*/) {
  backend.locks().set_request_listener(nullptr);
  set_plan_listener(nullptr);
  is_under_way = false;
  peak = nullptr;
}

}  // namespace

DryRun::DryRun(const char* caller, const char* query, bool execute)
    : caller_(caller), query_(query), execute_(execute) {
  if (!board.lock_tap_works() || !backend.locks().is_counting())
    refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "lock requests are not being counted",
           "Turn pg_fastpaths.track_locks on, and check pg_fast_info.lock_tap.");
  if (is_under_way)
    refuse(ERRCODE_FEATURE_NOT_SUPPORTED, psprintf("%s cannot explain itself", caller),
           "Pass it the inner query.");
  // An abort frees the query's own memory while it still releases locks, so this is the transaction's.
  memory_ = AllocSetContextCreate(CurTransactionContext, "pg_fastpaths trial", ALLOCSET_SMALL_SIZES);
  auto* stop =
      static_cast<MemoryContextCallback*>(MemoryContextAllocZero(memory_, sizeof(MemoryContextCallback)));
  stop->func = stop_listening;
  MemoryContextRegisterResetCallback(memory_, stop);
  is_under_way = true;
}

void DryRun::analyze() {
  MemoryContext caller = MemoryContextSwitchTo(memory_);
  held_before_ = held_weak_locks();
  MemoryContextSwitchTo(caller);
  auto* parameters = allocate<Parameters>(1);
  prepared_ = SPI_prepare_params(query_, infer_parameters, parameters, CURSOR_OPT_PARALLEL_OK);
  if (list_length(SPI_plan_get_plan_sources(prepared_)) != 1)
    refuse(ERRCODE_INVALID_PARAMETER_VALUE, psprintf("%s takes exactly one statement", caller_),
           "Call it once for each.");
  if (execute_ && parameters->count > 0)
    refuse(ERRCODE_UNDEFINED_PARAMETER, "cannot execute a query with parameters",
           "Write the values in, or leave execute false to see the generic plan's locks.");
}

// The reference to the plan is never given back: its memory is SPI's.
const List* DryRun::plan() {
  const CachedPlan* cached = SPI_plan_get_cached_plan(prepared_);
  for (const auto* plan : Each<PlannedStmt>(cached->stmt_list)) {
    if (plan->commandType == CMD_UTILITY && execute_) return NIL;
    if (plan->commandType == CMD_UTILITY)
      refuse(ERRCODE_FEATURE_NOT_SUPPORTED, "a utility statement has no plan to explain",
             "Pass execute => true to run it, in a transaction that you can roll back.");
    check_privileges(plan);
  }
  return cached->stmt_list;
}

void DryRun::run() {
  SPIExecuteOptions options{};
  options.dest = None_Receiver;
  if (SPI_execute_plan_extended(prepared_, &options) < 0)
    refuse(ERRCODE_FEATURE_NOT_SUPPORTED, psprintf("this statement cannot run inside %s", caller_),
           "Transaction control, and COPY from or to the client, are not supported.");
}

DryRun::Most DryRun::run_to_peak() {
  const auto* source = as<CachedPlanSource>(linitial(SPI_plan_get_plan_sources(prepared_)));
  if (source->commandTag == CMDTAG_COPY)
    refuse(ERRCODE_FEATURE_NOT_SUPPORTED, psprintf("%s cannot follow COPY", caller_),
           "Pass it an INSERT or a SELECT of the same rows.");
  // It stays, since another library may chain to it.
  if (prev_ExecutorEnd_hook == nullptr) {
    RegisterSubXactCallback(on_subtransaction, nullptr);
    prev_ExecutorEnd_hook = ExecutorEnd_hook != nullptr ? ExecutorEnd_hook : standard_ExecutorEnd;
    ExecutorEnd_hook = on_executor_end;
  }
  MemoryContext caller = MemoryContextSwitchTo(memory_);
  peak = new (allocate<Peak>(1)) Peak{*this, {}, true};
  MemoryContextSwitchTo(caller);
  run();
  note_peak();
  Most most{{}, peak->is_complete};
  for (const WeakLock& lock : std::exchange(peak, nullptr)->locks) most.locks.push_back(lock);
  return most;
}

// A lock that is held already is taken again by raising its count, which stays so until the transaction ends.
DryRun::Taken DryRun::taken() const {
  Taken taken{{}, 0};
  for (const WeakLock& lock : held_weak_locks()) {
    const auto [before, end] = std::equal_range(held_before_.begin(), held_before_.end(), lock);
    if (before != end && lock.times_held <= before->times_held) continue;
    taken.locks.push_back(lock);
    taken.held_already += before != end ? 1 : 0;
  }
  return taken;
}

void DryRun::finish() { MemoryContextDelete(memory_); }

}  // namespace fastpaths
