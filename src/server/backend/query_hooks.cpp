// The hooks through which a statement passes: they tell its query id, its command tag and its phase.
#include "model/overflow_log.h"
#include "server/backend/statement_steps.h"
#include "server/backend/transients.h"

namespace fastpaths {
namespace {

post_parse_analyze_hook_type next_analyze_hook;
planner_hook_type next_planner_hook;
ExecutorStart_hook_type next_start_hook;
ExecutorRun_hook_type next_run_hook;
ProcessUtility_hook_type next_utility_hook;

bool is_top_level(const QueryDesc* query) {
  return ActivePortal != nullptr && ActivePortal->sourceText == query->sourceText &&
         debug_query_string != nullptr && statement.planner_depth == 0;
}

// The portal is about to run.
void set_tag(uint64_t query_id) {
  const Activity& tag = titles.command_tags[ActivePortal->commandTag];
  if (statement.progress == Progress::kBetween)
    begin_message(tag, query_id);
  else if (std::exchange(statement.title_is_placeholder, false))
    amend_activity(tag);
}

// pg_stat_statements counts PREPARE and EXECUTE under the id of the prepared statement.
bool stands_for_prepared(const Node* utility) {
  return utility != nullptr && (IsA(utility, PrepareStmt) || IsA(utility, ExecuteStmt));
}

uint64_t utility_query_id(const PlannedStmt* plan) {
  if (!IsA(plan->utilityStmt, ExecuteStmt)) return plan->queryId;
  const PreparedStatement* prepared =
      FetchPreparedStatement(reinterpret_cast<ExecuteStmt*>(plan->utilityStmt)->name, false);
  const List* queries = prepared != nullptr ? prepared->plansource->query_list : NIL;
  return queries != NIL ? static_cast<const Query*>(linitial(queries))->queryId : 0;
}

void on_analyzed(ParseState* state, Query* query, JumbleState* jumble) {
  if (awaiting_statement) notice_statement();
  if (statement.progress != Progress::kBetween && state->p_sourcetext == debug_query_string) {
    if (statement.progress == Progress::kNoticed) {
      statement.source = backend.is_client ? debug_query_string : nullptr;
      statement.location = query->stmt_location;
      statement.length = query->stmt_len;
      if (!stands_for_prepared(query->utilityStmt)) {
        statement.was_planned = true;
        identify(query->queryId);
      }
    } else if (!backend.is_client && statement.progress == Progress::kExecuting) {
      set_query_id(0);  // a worker's transaction of several statements is not any one of them
    }
  }
  if (next_analyze_hook != nullptr) next_analyze_hook(state, query, jumble);
}

PlannedStmt* on_planner(Query* query, const char* text, int options, ParamListInfo parameters) {
  settle_locks();
  if (awaiting_statement) notice_statement();
  if (text == debug_query_string) identify(query->queryId);
  if (statement.progress != Progress::kExecuting) statement.was_planned = true;

  const int depth = statement.planner_depth++;
  if (depth == 0) statement.planner_subtransaction = GetCurrentSubTransactionId();
  PlannedStmt* plan = next_planner_hook(query, text, options, parameters);
  settle_locks();
  statement.planner_depth = depth;
  if (overflow_log.unexamined != 0 && depth == 0) examine_plan(plan, true);
  return plan;
}

// The executor's hooks leave all but their commonest case to a tail call, and so need no stack frame.

[[gnu::noinline]] void on_any_start(QueryDesc* query, int flags) {
  if (statement.planner_depth != 0) return next_start_hook(query, flags);
  settle_locks();
  if (awaiting_statement) notice_statement();
  if (is_top_level(query)) identify(query->plannedstmt->queryId);
  // Before that, this is a function that the analysis or a parameter's input has called.
  if (statement.progress == Progress::kIdentified ||
      (statement.progress == Progress::kNoticed && !backend.is_client))
    statement.progress = Progress::kExecuting;
  if (overflow_log.unexamined == 0) return next_start_hook(query, flags);
  next_start_hook(query, flags);
  settle_locks();
  examine_plan(query->plannedstmt, false);
}

void on_executor_start(QueryDesc* query, int flags) {
  // A plan that has the statement's id is the statement's.
  if (tap.pending != nullptr || overflow_log.unexamined != 0 || awaiting_statement ||
      statement.planner_depth != 0 || statement.query_id == 0 ||
      static_cast<uint64_t>(query->plannedstmt->queryId) != statement.query_id)
    return on_any_start(query, flags);
  statement.progress = Progress::kExecuting;
  next_start_hook(query, flags);
}

[[gnu::noinline]] void on_any_run(QueryDesc* query, EXECUTOR_RUN_PARAMETERS) {
  if (is_top_level(query) && backend.slot != nullptr) {
    set_tag(query->plannedstmt->queryId);
    statement.progress = Progress::kExecuting;
  }
  next_run_hook(query, EXECUTOR_RUN_ARGUMENTS);
}

void on_executor_run(QueryDesc* query, EXECUTOR_RUN_PARAMETERS) {
  if (statement.progress == Progress::kBetween) {
    if (!awaiting_statement || !is_top_level(query) || !can_begin_plainly())
      return on_any_run(query, EXECUTOR_RUN_ARGUMENTS);
    begin_plainly(titles.command_tags[ActivePortal->commandTag], query->plannedstmt->queryId);
    statement.progress = Progress::kExecuting;
  } else if (statement.title_is_placeholder || statement.progress != Progress::kExecuting) {
    return on_any_run(query, EXECUTOR_RUN_ARGUMENTS);
  }
  next_run_hook(query, EXECUTOR_RUN_ARGUMENTS);
}

void on_utility(PlannedStmt* plan, const char* text, bool read_only, ProcessUtilityContext context,
                ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* receiver,
                QueryCompletion* completion) {
  Node* utility = plan->utilityStmt;
  if (context == PROCESS_UTILITY_TOPLEVEL && ActivePortal != nullptr && backend.slot != nullptr) {
    settle_locks();
    const uint64_t query_id = utility_query_id(plan);
    set_tag(query_id != 0 ? query_id : MyBEEntry->st_query_id);
    if (!IsA(utility, PrepareStmt)) identify(query_id);  // for PREPARE, the analysis inside it will tell
    if (!stands_for_prepared(utility)) statement.progress = Progress::kExecuting;
  }
  if (tap.mode == TapMode::kCounting) watch_for_ddl(utility);
  next_utility_hook(plan, text, read_only, context, parameters, environment, receiver, completion);
}

template <class Hook>
Hook chain(Hook& hook, Hook ours, Hook standard) {
  const Hook previous = std::exchange(hook, ours);
  return previous != nullptr ? previous : standard;
}

}  // namespace

void install_query_hooks() {
  next_analyze_hook = std::exchange(post_parse_analyze_hook, on_analyzed);
  next_planner_hook = chain(planner_hook, on_planner, standard_planner);
  next_start_hook = chain(ExecutorStart_hook, on_executor_start, standard_ExecutorStart);
  next_run_hook = chain(ExecutorRun_hook, on_executor_run, standard_ExecutorRun);
  next_utility_hook = chain(ProcessUtility_hook, on_utility, standard_ProcessUtility);
}

}  // namespace fastpaths
