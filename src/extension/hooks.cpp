// See hooks.h.
#include "extension/hooks.h"

#include "extension/core/globals.h"
#include "history/normalize.h"
#include "history/server/stored_text.h"
#include "locks/server/plans.h"
#include "locks/server/transient_relations.h"

namespace fastpaths {
namespace {

HOT_DATA post_parse_analyze_hook_type prev_post_parse_analyze_hook;
HOT_DATA planner_hook_type prev_planner_hook;
HOT_DATA ExecutorStart_hook_type prev_ExecutorStart_hook;
HOT_DATA ExecutorRun_hook_type prev_ExecutorRun_hook;
ProcessUtility_hook_type prev_ProcessUtility_hook;
PlanListener plan_listener;

HOT_DATA std::array<uint32_t, kPlanMemos> plannings;

// The tags are in alphabetical order, and 17 dropped the name for their count.
std::array<Activity, kLastCommandTag + 1> command_tags;

const Activity& portal_tag() { return command_tags[ActivePortal->commandTag]; }

struct QueryToPlan {
  const Query* query;
  const char* text;

  uint64_t id() const { return query->queryId; }
  bool is_top_level() const { return text == debug_query_string; }
};

struct QueryToRun {
  const QueryDesc* query;

  uint64_t id() const { return query->plannedstmt->queryId; }
  static const Activity& tag() { return portal_tag(); }
  bool is_top_level() const {
    return ActivePortal != nullptr && ActivePortal->sourceText == query->sourceText &&
           debug_query_string != nullptr;
  }
};

Utility kind_of(const Node* utility) {
  if (likely(utility == nullptr)) return Utility::kOther;
  return IsA(utility, PrepareStmt)   ? Utility::kPrepare
         : IsA(utility, ExecuteStmt) ? Utility::kExecute
                                     : Utility::kOther;
}

uint64_t utility_query_id(const PlannedStmt* plan) {
  if (!IsA(plan->utilityStmt, ExecuteStmt)) return plan->queryId;
  const PreparedStatement* prepared =
      FetchPreparedStatement(reinterpret_cast<ExecuteStmt*>(plan->utilityStmt)->name, false);
  const List* queries = prepared != nullptr ? prepared->plansource->query_list : NIL;
  return queries != NIL ? static_cast<const Query*>(linitial(queries))->queryId : 0;
}

// Keeps the query id of a utility statement off the board, if a password can be guessed from it.
void check_for_password(const Node* utility, TextPlace place, uint64_t query_id) {
  if (utility == nullptr || IsA(utility, TransactionStmt) || place.message == nullptr) return;
  if (kQueryIdOfCallIgnoresConstants && IsA(utility, CallStmt)) return;
  const char* text = CleanQuerytext(place.message, &place.location, &place.length);
  const size_t length = std::min<size_t>(place.length, kMostBytesToNormalize);
  if (query_id_may_reveal_password({text, length})) backend.withhold_query_id(query_id);
}

template <class Take>
void take_shape(const PlannedStmt* plan, PlanAge age, Take take) {
  // A function may start a cached plan millions of times in one memory context.
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "pg_fastpaths plan", ALLOCSET_DEFAULT_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  take(age == PlanAge::kRun ? shape_of_run(plan, plannings[memo_index(plan)]) : shape_of(plan, age));
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(scratch);
}

// A parallel worker has only a part of the plan, and leaves this to its leader.
[[gnu::noinline]] void examine_plan(const PlannedStmt* plan, PlanAge age) {
  if (backend.owes_plan() && !IsParallelWorker())
    take_shape(plan, age, [](const PlanShape& shape) { backend.plan_examined(shape); });
}

void examine_if_overflowed(const PlannedStmt* plan, PlanAge age) {
  if (unlikely(backend.overflows().has_unexamined())) examine_plan(plan, age);
}

[[gnu::hot]] void on_analyzed(ParseState* state, Query* query, Jumble* jumble) {
  backend.notice_work();
  if (kind_of(query->utilityStmt) != Utility::kExecute) backend.analysis_made();
  if (state->p_sourcetext == debug_query_string) {
    const TextPlace place{debug_query_string, query->stmt_location, query->stmt_len};
    check_for_password(query->utilityStmt, place, query->queryId);
    backend.analyzed(place, query->queryId, kind_of(query->utilityStmt));
  }
  if (prev_post_parse_analyze_hook != nullptr) prev_post_parse_analyze_hook(state, query, jumble);
}

[[gnu::hot]] PlannedStmt* on_planner(Query* query, const char* text, PLANNER_PARAMETERS) {
  const int outer_depth = backend.planner_entered(QueryToPlan{query, text});
  const PlanAge age = backend.take_analysis() ? PlanAge::kMade : PlanAge::kMadeAgain;
  PlannedStmt* plan = prev_planner_hook(query, text, PLANNER_ARGUMENTS);
  ++plannings[memo_index(plan)];
  backend.planner_left(outer_depth);
  examine_if_overflowed(plan, age);
  return plan;
}

[[gnu::noinline]] void on_executor_start_slow(QueryDesc* query, int flags) {
  backend.executor_starting<Path::kSlow>(QueryToRun{query});
  if (plan_listener != nullptr) take_shape(query->plannedstmt, PlanAge::kRun, plan_listener);
  prev_ExecutorStart_hook(query, flags);
}

[[gnu::hot]] void on_executor_start(QueryDesc* query, int flags) {
  if (!backend.executor_starting<Path::kFast>(QueryToRun{query})) return on_executor_start_slow(query, flags);
  prev_ExecutorStart_hook(query, flags);
}

[[gnu::cold, gnu::noinline]] void before_run_slow(const QueryDesc* query) {
  backend.executor_running<Path::kSlow>(QueryToRun{query});
}

// Before the run too, or a query inside it would be taken for the cause of what its start has locked.
[[gnu::hot]] void on_executor_run(QueryDesc* query, EXECUTOR_RUN_PARAMETERS) {
  if (!backend.executor_running<Path::kFast>(QueryToRun{query})) before_run_slow(query);
  examine_if_overflowed(query->plannedstmt, PlanAge::kRun);
  prev_ExecutorRun_hook(query, EXECUTOR_RUN_ARGUMENTS);
  backend.settle_locks();
  examine_if_overflowed(query->plannedstmt, PlanAge::kRun);
}

void on_utility(PlannedStmt* plan, const char* text, bool read_only, ProcessUtilityContext context,
                ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* receiver,
                QueryCompletion* completion) {
  if (context == PROCESS_UTILITY_TOPLEVEL && ActivePortal != nullptr && backend.own().is_taken()) {
    // A prepared statement is checked again, because another one's id may have been withheld since its
    // analysis.
    const uint64_t query_id = plan->queryId != 0 ? plan->queryId : Postgres::query_id();
    if (text == ActivePortal->sourceText)
      check_for_password(plan->utilityStmt, {text, plan->stmt_location, plan->stmt_len}, query_id);
    backend.utility_running(portal_tag(), utility_query_id(plan), kind_of(plan->utilityStmt));
  }
  if (backend.locks().is_counting()) watch_for_ddl(plan->utilityStmt);
  prev_ProcessUtility_hook(plan, text, read_only, context, parameters, environment, receiver, completion);
}

template <class Hook>
Hook chain(Hook& hook, Hook ours, Hook standard) {
  const Hook previous = std::exchange(hook, ours);
  return previous != nullptr ? previous : standard;
}

}  // namespace

void listen_to_plans(PlanListener listener) { plan_listener = listener; }

void install_query_hooks() {
  for (size_t tag = 0; tag < command_tags.size(); ++tag)
    command_tags[tag].assign(GetCommandTagName(static_cast<CommandTag>(tag)));
  prev_post_parse_analyze_hook = std::exchange(post_parse_analyze_hook, on_analyzed);
  prev_planner_hook = chain(planner_hook, on_planner, standard_planner);
  prev_ExecutorStart_hook = chain(ExecutorStart_hook, on_executor_start, standard_ExecutorStart);
  prev_ExecutorRun_hook = chain(ExecutorRun_hook, on_executor_run, standard_ExecutorRun);
  prev_ProcessUtility_hook = chain(ProcessUtility_hook, on_utility, standard_ProcessUtility);
}

}  // namespace fastpaths
