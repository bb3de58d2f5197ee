// See statements.h.
#include "server/statements.h"

#include "server/exit_timer.h"
#include "server/lock_tap.h"
#include "server/statement_report.h"
#include "server/titles.h"

namespace fastpaths {

bool awaiting_statement;

namespace {

// How far the message in hand has come.
enum class Progress : uint8_t { kBetween, kNoticed, kIdentified, kRunning };

Progress progress;
Statement statement;
bool title_is_placeholder;

const PQcommMethods* next_comm;
PQcommMethods tapped_comm;
post_parse_analyze_hook_type next_analyze_hook;
ExecutorRun_hook_type next_run_hook;
ProcessUtility_hook_type next_utility_hook;

// ---- The beginning ----

[[gnu::always_inline]] inline void begin_message(const Activity& activity, uint64_t query_id) {
  progress = Progress::kNoticed;
  awaiting_statement = false;
  statement.query_id = query_id;
  statement.source = nullptr;
  backend.slot->query_id.set(query_id);
  backend.slot->transaction_start.set(GetCurrentTransactionStartTimestamp());
  if (unlikely(application_name != backend.known_application_name)) publish_application_name();
  if (titles.on) publish_title(activity, GetCurrentStatementStartTimestamp(), query_id);
}

void identify(uint64_t query_id) {
  progress = Progress::kIdentified;
  // pg_stat_statements zeroes the id of a utility statement on its way down the hooks.
  if (query_id == statement.query_id || query_id == 0) return;
  statement.query_id = query_id;
  backend.slot->query_id.set(query_id);
  amend_query_id(query_id);
}

void locate(int location, int length) {
  statement.source = debug_query_string;
  statement.location = location;
  statement.length = length;
}

[[gnu::always_inline]] inline void begin_running(CommandTag tag, uint64_t query_id) {
  if (progress == Progress::kBetween) {
    begin_message(activity_of(tag), query_id);
  } else {
    if (progress == Progress::kNoticed) identify(query_id);
    if (title_is_placeholder) amend_activity(activity_of(tag));
  }
  progress = Progress::kRunning;
}

bool is_top_level(const QueryDesc* query) {
  return ActivePortal != nullptr && ActivePortal->sourceText == query->sourceText &&
         debug_query_string != nullptr;
}

// pg_stat_statements counts PREPARE and EXECUTE under the id of the prepared statement.
bool stands_for_prepared(const Node* utility) {
  return utility != nullptr && (IsA(utility, PrepareStmt) || IsA(utility, ExecuteStmt));
}

uint64_t prepared_query_id(const ExecuteStmt* execute) {
  const PreparedStatement* prepared = FetchPreparedStatement(execute->name, false);
  const List* queries = prepared != nullptr ? prepared->plansource->query_list : NIL;
  return queries != NIL ? static_cast<const Query*>(linitial(queries))->queryId : 0;
}

// ---- The end ----

[[gnu::always_inline]] inline void end_message() {
  settle_locks();
  progress = Progress::kBetween;
  awaiting_statement = true;
}

[[gnu::always_inline]] inline void end_statement() {
  end_message();
  if (unlikely(is_worth_reporting())) report_statement(statement);
  start_next_statement();
}

// Parse and Bind are steps of a statement that goes on.
[[gnu::always_inline]] inline void end_step(const Activity& activity) {
  if (progress == Progress::kBetween)
    begin_message(activity, MyBEEntry->st_query_id);
  else if (title_is_placeholder)
    amend_activity(activity);
  end_message();
}

[[gnu::always_inline]] inline void become_idle(char transaction_status) {
  static constexpr std::array kStates{Activity::of(kIdle), Activity::of(kIdleInTransaction),
                                      Activity::of(kAborted)};
  end_statement();
  statement.query_id = 0;
  if (!titles.on) return;
  const Activity& state = kStates[transaction_status == 'I' ? 0 : transaction_status == 'T' ? 1 : 2];
  publish_title(state, MyBEEntry->st_state_start_timestamp, 0);
}

// ---- What the server calls ----

[[gnu::noinline]] int on_boundary_message(char type, const char* body, size_t length) {
  static constexpr Activity kParse = Activity::of("PARSE");
  static constexpr Activity kBind = Activity::of("BIND");
  switch (type) {
    case '1': end_step(kParse); break;            // ParseComplete
    case '2': end_step(kBind); break;             // BindComplete
    case 'Z': become_idle(body[0]); break;        // ReadyForQuery
    case 'S': publish_application_name(); break;  // ParameterStatus
    default: end_statement();  // CommandComplete, ErrorResponse, EmptyQueryResponse, PortalSuspended
  }
  return next_comm->putmessage(type, body, length);
}

int on_message(char type, const char* body, size_t length) {
  static constexpr auto kIsBoundary = [] {
    std::array<bool, 256> table{};
    for (const char boundary : std::string_view("12ZSCEIs")) table[boundary] = true;
    return table;
  }();
  if (kIsBoundary[static_cast<unsigned char>(type)] && backend.slot != nullptr)
    return on_boundary_message(type, body, length);
  return next_comm->putmessage(type, body, length);
}

void on_analyzed(ParseState* state, Query* query, JumbleState* jumble) {
  if (awaiting_statement) notice_statement();
  if (progress == Progress::kNoticed && state->p_sourcetext == debug_query_string) {
    locate(query->stmt_location, query->stmt_len);
    if (!stands_for_prepared(query->utilityStmt)) identify(query->queryId);
  }
  if (next_analyze_hook != nullptr) next_analyze_hook(state, query, jumble);
}

void on_executor_run(QueryDesc* query, EXECUTOR_RUN_PARAMETERS) {
  if (progress != Progress::kRunning && is_top_level(query) && backend.slot != nullptr)
    begin_running(ActivePortal->commandTag, query->plannedstmt->queryId);
  next_run_hook(query, EXECUTOR_RUN_ARGUMENTS);
}

void on_utility(PlannedStmt* plan, const char* text, bool read_only, ProcessUtilityContext context,
                ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* receiver,
                QueryCompletion* completion) {
  if (context == PROCESS_UTILITY_TOPLEVEL && progress != Progress::kRunning && ActivePortal != nullptr &&
      backend.slot != nullptr) {
    const Node* utility = plan->utilityStmt;
    uint64_t query_id = plan->queryId != 0 || MyBEEntry == nullptr ? plan->queryId : MyBEEntry->st_query_id;
    if (IsA(utility, ExecuteStmt))
      query_id = prepared_query_id(reinterpret_cast<const ExecuteStmt*>(utility));
    begin_running(ActivePortal->commandTag, query_id);
    if (IsA(utility, PrepareStmt)) progress = Progress::kNoticed;  // the analysis inside it will tell
  }
  next_utility_hook(plan, text, read_only, context, parameters, environment, receiver, completion);
}

void end_transaction() {
  count_transaction();
  backend.slot->transaction_start.set(0);
  awaiting_statement = true;
  if (backend.is_client) return;
  end_statement();
  backend.slot->query_id.set(statement.query_id = 0);
}

// Registered in the postmaster, this also reaches workers, which do not authenticate.
void on_transaction_event(XactEvent event, void* /*unused*/) {
  if (event == XACT_EVENT_PRE_COMMIT) {
    if (unlikely(!backend.has_begun)) finish_attaching();
    return;
  }
  if (backend.slot == nullptr || event == XACT_EVENT_PARALLEL_PRE_COMMIT) return;
  // PREPARE is about to move the fast-path locks to the shared table, which would look like a failed request.
  if (event == XACT_EVENT_PRE_PREPARE) return settle_locks();
  if (unlikely(proc_exit_inprogress))
    event == XACT_EVENT_ABORT || event == XACT_EVENT_PARALLEL_ABORT ? notice_abort_at_exit() : notice_exit();
  end_transaction();
}

// A lock that a client's backend takes outside any statement.
[[gnu::noinline]] void notice_other_work() {
  static constexpr Activity kFunctionCall = Activity::of("<FASTPATH>");
  if (proc_exit_inprogress)
    notice_exit();
  else if (MyBEEntry->st_state == STATE_FASTPATH && progress == Progress::kBetween)
    begin_message(kFunctionCall, 0);
}

}  // namespace

void notice_statement() {
  if (unlikely(debug_query_string == nullptr && backend.is_client)) return notice_other_work();
  if (unlikely(progress != Progress::kBetween)) {
    // A procedure has committed, and goes on in a new transaction.
    awaiting_statement = false;
    return backend.slot->transaction_start.set(GetCurrentTransactionStartTimestamp());
  }
  title_is_placeholder = !update_process_title;
  begin_message(server_activity(), MyBEEntry->st_query_id);
}

void install_statement_hooks() {
  RegisterXactCallback(on_transaction_event, nullptr);
  next_analyze_hook = std::exchange(post_parse_analyze_hook, on_analyzed);
  next_run_hook = ExecutorRun_hook != nullptr ? ExecutorRun_hook : standard_ExecutorRun;
  ExecutorRun_hook = on_executor_run;
  next_utility_hook = ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = on_utility;
}

void attach_statements() {
  awaiting_statement = MyBEEntry != nullptr;
  if (!backend.is_client) return;
  tapped_comm = *PqCommMethods;
  tapped_comm.putmessage = on_message;
  next_comm = std::exchange(PqCommMethods, &tapped_comm);
}

void detach_statements() {
  awaiting_statement = false;
  progress = Progress::kBetween;
}

}  // namespace fastpaths
