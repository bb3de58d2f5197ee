// Every statement and transaction passes through these hooks. They report the statement's query id, command
// tag and phase to the global `backend`, which publishes what this process is doing on the board (our shared
// memory segment). They also examine the plan of a statement that has had overflows, which are lock requests
// that found no free fast-path slot.
#include "extension/hooks.h"

#include "blame/server/locking_statements.h"
#include "events/server/statement_events.h"
#include "extension/attach.h"
#include "extension/core/globals.h"
#include "limits/server/statement_limits.h"
#include "locks/server/plan_examination.h"
#include "locks/server/transient_relations.h"
#include "pg/containers.h"
#include "plans/server/plan_sampler.h"
#include "sessions/server/exit_timer.h"

namespace fastpaths {
namespace {

// Where no other extension had installed a hook, these point to the server's standard function. Parse
// analysis has no standard function, so prev_post_parse_analyze_hook can be null.
post_parse_analyze_hook_type prev_post_parse_analyze_hook;
planner_hook_type prev_planner_hook;
ExecutorStart_hook_type prev_ExecutorStart_hook;
ExecutorRun_hook_type prev_ExecutorRun_hook;
ProcessUtility_hook_type prev_ProcessUtility_hook;

// An array with the name of each command tag, as the fixed-size text that we store for a process title.
Activity* command_tag_names;

bool has_finished_attaching;

// ---- Reading the server's structures ----

const Activity& active_portal_command_tag() { return command_tag_names[ActivePortal->commandTag]; }

// Whether this is the statement that the client sent, and not a query nested in a function or a trigger.
bool is_top_level(const QueryDesc* query) {
  return ActivePortal != nullptr && ActivePortal->sourceText == query->sourceText &&
         debug_query_string != nullptr;
}

// `utility` is null for a statement that is not a utility statement.
StatementKind statement_kind(const Node* utility) {
  if (utility != nullptr && IsA(utility, PrepareStmt)) return StatementKind::kPrepare;
  if (utility != nullptr && IsA(utility, ExecuteStmt)) return StatementKind::kExecute;
  return StatementKind::kOther;
}

// For EXECUTE, this is the query id of the prepared statement.
uint64_t utility_query_id(const PlannedStmt* plan) {
  if (!IsA(plan->utilityStmt, ExecuteStmt)) return plan->queryId;
  const char* name = reinterpret_cast<const ExecuteStmt*>(plan->utilityStmt)->name;
  const PreparedStatement* prepared = FetchPreparedStatement(name, /*throwError=*/false);
  if (prepared == nullptr || prepared->plansource->query_list == NIL) return 0;
  return static_cast<const Query*>(linitial(prepared->plansource->query_list))->queryId;
}

// The server computes the query id of a utility statement from its constants. If one of them may be a
// password, the id must not reach the board, because a reader could use it to test guesses.
[[gnu::hot]] void withhold_query_id_if_it_reveals_password(const Node* utility, TextLocation location,
                                                           uint64_t query_id) {
  if (utility == nullptr || IsA(utility, TransactionStmt) || location.query_string == nullptr) return;
  const char* text = CleanQuerytext(location.query_string, &location.offset, &location.length);
  if (statement_may_reveal_password({text, static_cast<size_t>(location.length)}))
    backend.statements().withhold_query_id(query_id);
}

void examine_plan_if_needed(const PlannedStmt* plan, PlanAge age) {
  if (backend.locks().overflows().has_unexamined()) examine_plan_for_overflows(plan, age);
}

// ---- Statement hooks ----

[[gnu::hot]] void on_post_parse_analyze(ParseState* state, Query* query, HookJumbleState* jumble) {
  const StatementKind kind = statement_kind(query->utilityStmt);
  backend.statements().on_query_analyzed(kind);
  if (state->p_sourcetext == debug_query_string) {
    const TextLocation location{debug_query_string, query->stmt_location, query->stmt_len};
    withhold_query_id_if_it_reveals_password(query->utilityStmt, location, query->queryId);
    backend.statements().on_top_level_query_analyzed(location, query->queryId, kind);
  }
  if (prev_post_parse_analyze_hook != nullptr) prev_post_parse_analyze_hook(state, query, jumble);
}

[[gnu::hot]] PlannedStmt* on_planner(Query* query, const char* query_string, PLANNER_PARAMETERS) {
  const uint64_t query_id = query->queryId;
  const int outer_depth =
      backend.on_planner_start({query_id, /*is_top_level=*/query_string == debug_query_string});
  // A query that has not just been through parse analysis is a prepared statement that is being planned
  // again.
  const PlanAge age =
      backend.statements().take_fresh_analysis() ? PlanAge::kJustPlanned : PlanAge::kJustReplanned;
  PlannedStmt* plan = prev_planner_hook(query, query_string, PLANNER_ARGUMENTS);
  invalidate_cached_plan_shape(plan);
  backend.on_planner_end(outer_depth);
  examine_plan_if_needed(plan, age);
  return plan;
}

[[gnu::hot]] void on_executor_start(QueryDesc* query, int flags) {
  const uint64_t query_id = query->plannedstmt->queryId;
  backend.on_executor_start({query_id, is_top_level(query)});
  if (backend.locks().plan_listener() != nullptr) notify_plan_listener(query->plannedstmt);
  if (XactIsoLevel == XACT_SERIALIZABLE) note_serializable_transaction();
  prev_ExecutorStart_hook(query, flags);
}

[[gnu::hot]] void on_executor_run(QueryDesc* query, EXECUTOR_RUN_PARAMETERS) {
  const PlannedStmt* plan = query->plannedstmt;
  const bool is_clients_query = is_top_level(query);
  if (is_clients_query) backend.statements().on_executor_run(active_portal_command_tag(), plan->queryId);

  // The overflows of ExecutorStart belong to this plan. If they were left for later, they would be attributed
  // to the first nested query that runs.
  examine_plan_if_needed(plan, PlanAge::kPossiblyCached);
  const bool is_sampled = is_clients_query && begin_plan_sample_if_due(*query);
  prev_ExecutorRun_hook(query, EXECUTOR_RUN_ARGUMENTS);
  if (is_sampled) end_plan_sample(*query, count);

  // The run may have overflowed too. A lock request is counted only at the next event, so its last request
  // may still be pending.
  backend.locks().count_pending_request();
  examine_plan_if_needed(plan, PlanAge::kPossiblyCached);
}

void before_top_level_utility(const PlannedStmt* plan, const char* query_string) {
  // The check for a password is repeated here, for two reasons. Only the latest withheld id is remembered,
  // and a prepared statement is not analyzed again. Also, another extension may have computed the id after
  // our parse analysis hook ran.
  if (query_string == ActivePortal->sourceText) {
    const uint64_t query_id = plan->queryId != 0 ? plan->queryId : PostgresServer::query_id();
    withhold_query_id_if_it_reveals_password(plan->utilityStmt,
                                             {query_string, plan->stmt_location, plan->stmt_len}, query_id);
  }
  backend.on_utility(active_portal_command_tag(), utility_query_id(plan), statement_kind(plan->utilityStmt));
}

void on_process_utility(PlannedStmt* plan, const char* query_string, bool read_only_tree,
                        ProcessUtilityContext context, ParamListInfo parameters,
                        QueryEnvironment* environment, DestReceiver* receiver, QueryCompletion* completion) {
  if (context == PROCESS_UTILITY_TOPLEVEL && ActivePortal != nullptr && backend.own().is_attached())
    before_top_level_utility(plan, query_string);
  if (backend.locks().is_counting()) start_tracking_relations_if_ddl(plan->utilityStmt);

  // `plan` may have been freed by the time that the statement returns.
  std::optional<EventKind> event;
  if (context != PROCESS_UTILITY_SUBCOMMAND && backend.own().is_attached())
    event = event_kind_of(plan->utilityStmt);
  if (event) prepare_to_remember_event();
  const CommandTag command = event ? CreateCommandTag(plan->utilityStmt) : CMDTAG_UNKNOWN;
  const TextLocation location{context == PROCESS_UTILITY_TOPLEVEL ? query_string : nullptr,
                              plan->stmt_location, plan->stmt_len};
  prev_ProcessUtility_hook(plan, query_string, read_only_tree, context, parameters, environment, receiver,
                           completion);
  if (event) remember_event(*event, command, location.query_string, location.offset, location.length);
}

// ---- Transaction callbacks ----

[[gnu::hot]] void on_transaction_end(bool aborted) {
  // A transaction that ends during the exit is part of the exit's time. After an abort, the server is about
  // to release the transaction's buffer pins, and that step has a timer of its own.
  if (proc_exit_inprogress && aborted) start_timing_pin_release();
  if (proc_exit_inprogress && !aborted) start_exit_timer();
  backend.on_transaction_end(aborted);
  if (backend.locks().overflows().tracks_transient_relations())
    transient_relations_at_transaction_end(aborted);
}

// Such a process has no messages, so each of its transactions counts as one statement.
void before_commit_without_client() {
  check_statement_limits();
  if (MyBackendType == B_AUTOVAC_WORKER) remember_event_if_analyzed();
}

[[gnu::hot]] void on_transaction_event(XactEvent event, void* /*unused*/) {
  // A process knows its database and its role by its first commit. Workers do not run the authentication
  // hook, so this is also where they attach to the board.
  if (event == XACT_EVENT_PRE_COMMIT && !has_finished_attaching) {
    has_finished_attaching = true;
    finish_attaching();
  }
  if (!backend.own().is_attached()) return;

  switch (event) {
    case XACT_EVENT_PRE_COMMIT:
      if (!backend.statements().is_client()) before_commit_without_client();
      break;
    case XACT_EVENT_PARALLEL_PRE_COMMIT: break;
    case XACT_EVENT_PRE_PREPARE:
      // PREPARE TRANSACTION is about to move the fast-path locks to the shared lock table. A pending request
      // would then look as if it had not got a slot.
      backend.locks().count_pending_request();
      break;
    case XACT_EVENT_COMMIT:
    case XACT_EVENT_PARALLEL_COMMIT:
    case XACT_EVENT_PREPARE:
      send_events_at_commit(/*is_only_prepared=*/event == XACT_EVENT_PREPARE);
      on_transaction_end(/*aborted=*/false);
      break;
    case XACT_EVENT_ABORT:
    case XACT_EVENT_PARALLEL_ABORT:
      forget_events();
      if (!backend.statements().is_client()) check_statement_limits();
      on_transaction_end(/*aborted=*/true);
      break;
  }
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId /*parent*/,
                             void* /*unused*/) {
  if (!backend.own().is_attached()) return;
  if (event == SUBXACT_EVENT_PRE_COMMIT_SUB || event == SUBXACT_EVENT_ABORT_SUB) check_subtransaction_limit();
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  forget_events_of_subtransaction(subtransaction);
  if (proc_exit_inprogress) start_timing_pin_release();
  // An EXCEPTION block is rolled back while its statement's portal is still running.
  if (ActivePortal == nullptr) note_rollback_to_savepoint();
  backend.on_subtransaction_abort(subtransaction);
}

// Installs our hook, and returns the function that our hook must call.
template <class Hook>
Hook install_hook(Hook& server_hook, Hook our_hook, Hook standard_function) {
  const Hook previous = server_hook;
  server_hook = our_hook;
  return previous != nullptr ? previous : standard_function;
}

}  // namespace

void install_statement_hooks() {
  constexpr size_t kTagCount = kLastCommandTag + 1;
  command_tag_names = allocate_forever<Activity>(kTagCount);
  for (size_t tag = 0; tag < kTagCount; ++tag)
    command_tag_names[tag].assign(GetCommandTagName(static_cast<CommandTag>(tag)));

  prev_post_parse_analyze_hook = post_parse_analyze_hook;
  post_parse_analyze_hook = on_post_parse_analyze;
  prev_planner_hook = install_hook(planner_hook, on_planner, standard_planner);
  prev_ExecutorStart_hook = install_hook(ExecutorStart_hook, on_executor_start, standard_ExecutorStart);
  prev_ExecutorRun_hook = install_hook(ExecutorRun_hook, on_executor_run, standard_ExecutorRun);
  prev_ProcessUtility_hook = install_hook(ProcessUtility_hook, on_process_utility, standard_ProcessUtility);

  RegisterXactCallback(on_transaction_event, /*arg=*/nullptr);
  RegisterSubXactCallback(on_subtransaction_event, /*arg=*/nullptr);
}

}  // namespace fastpaths
