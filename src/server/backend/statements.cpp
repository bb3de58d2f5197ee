// The protocol messages and transaction events that bound a statement. See statements.h.
#include "server/backend/statements.h"

#include "server/backend/exit_timer.h"
#include "server/backend/statement_report.h"
#include "server/backend/statement_steps.h"
#include "server/backend/transients.h"

namespace fastpaths {

Statement statement;
bool awaiting_statement;

namespace {

using PutMessage = int (*)(char type, const char* body, size_t length);

PQcommMethods tapped_comm;
PutMessage next_put;
std::array<PutMessage, 256> handlers;  // by message type

bool ends_plainly() { return tap.pending == nullptr && !is_worth_reporting(); }

[[gnu::always_inline]] inline void end_plainly(Ending ending) {
  if (ending != Ending::kStep) start_next_statement();
  statement.progress = Progress::kBetween;
  statement.source = nullptr;
  awaiting_statement = true;
}

[[gnu::always_inline]] inline void end_message(Ending ending) {
  settle_locks();
  if (is_worth_reporting()) report_statement(ending);
  end_plainly(ending);
}

// The handlers leave all but their commonest case to a tail call, and so need no stack frame.

[[gnu::noinline]] int on_any_step(char type, const char* body, size_t length) {
  static constexpr std::array kSteps{Activity::of("PARSE"), Activity::of("BIND")};
  const Activity& activity = kSteps[type - '1'];
  if (statement.progress == Progress::kBetween)
    begin_message(activity, MyBEEntry->st_query_id);
  else if (statement.title_is_placeholder)
    amend_activity(activity);
  end_message(Ending::kStep);
  return next_put(type, body, length);
}

int on_step(char type, const char* body, size_t length) {
  if (statement.progress == Progress::kBetween || statement.title_is_placeholder || !ends_plainly())
    return on_any_step(type, body, length);
  end_plainly(Ending::kStep);
  return next_put(type, body, length);
}

[[gnu::noinline]] int on_any_end(char type, const char* body, size_t length) {
  end_message(type == 'E' ? Ending::kFailed : Ending::kDone);
  return next_put(type, body, length);
}

int on_end(char type, const char* body, size_t length) {
  if (!ends_plainly()) return on_any_end(type, body, length);
  end_plainly(Ending::kDone);
  return next_put(type, body, length);
}

[[gnu::noinline]] int on_any_ready(char type, const char* body, size_t length) {
  static constexpr std::array kStates{Activity::of(kIdle), Activity::of(kIdleInTransaction),
                                      Activity::of(kAborted)};
  end_message(Ending::kDone);
  statement.query_id = 0;
  // COMMIT AND CHAIN starts a transaction after its statement has ended.
  backend.slot->transaction_start.set(MyBEEntry->st_xact_start_timestamp);
  publish_title(kStates[body[0] == 'I'   ? 0
                        : body[0] == 'T' ? 1
                                         : 2],
                new_time(MyBEEntry->st_state_start_timestamp), 0);
  return next_put(type, body, length);
}

int on_ready(char type, const char* body, size_t length) {
  static constexpr Activity kIdleTitle = Activity::of(kIdle);
  const Timestamp since = MyBEEntry->st_state_start_timestamp;
  // Mostly nothing has happened since the statement ended.
  if (body[0] != 'I' || statement.progress != Progress::kBetween || tap.pending != nullptr ||
      tap.statement.requests != 0 || !is_new_time(since))
    return on_any_ready(type, body, length);
  statement.query_id = 0;
  publish_title(kIdleTitle, since, 0);
  return next_put(type, body, length);
}

int on_parameter_status(char type, const char* body, size_t length) {
  if (backend.owner.application_name.view() != application_name) publish_application_name();
  return next_put(type, body, length);
}

int on_message(char type, const char* body, size_t length) {
  return handlers[static_cast<unsigned char>(type)](type, body, length);
}

void end_transaction(bool aborted) {
  if (unlikely(proc_exit_inprogress)) aborted ? notice_abort_at_exit() : notice_exit();
  count_transaction(aborted);
  statement.planner_depth = 0;
  if (unlikely(transients.changed != NIL)) settle_transients(aborted);
  // An error is sent before the parallel workers are stopped. What they have reported since is that
  // statement's.
  if (aborted && statement.progress == Progress::kBetween && backend.slot->workers_overflowed.get() != 0)
    end_message(Ending::kFailed);
  backend.slot->transaction_start.set(0);
  awaiting_statement = true;
  if (likely(backend.is_client)) return;
  end_message(Ending::kDone);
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
  end_transaction(event == XACT_EVENT_ABORT || event == XACT_EVENT_PARALLEL_ABORT);
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId /*parent*/,
                             void* /*unused*/) {
  if (event != SUBXACT_EVENT_ABORT_SUB || backend.slot == nullptr) return;
  if (unlikely(proc_exit_inprogress)) notice_abort_at_exit();
  settle_locks();
  if (id <= statement.planner_subtransaction) statement.planner_depth = 0;
}

[[gnu::noinline]] void notice_any_work() {
  static constexpr Activity kFunctionCall = Activity::of("<FASTPATH>");
  if (proc_exit_inprogress) {
    notice_exit();
  } else if (statement.progress != Progress::kBetween) {
    // A procedure has committed, and goes on in a new transaction.
    awaiting_statement = false;
    backend.slot->transaction_start.set(MyBEEntry->st_xact_start_timestamp);
  } else if (!backend.is_client) {
    const Slot* leader = leader_slot();
    if (IsTransactionState()) begin_message({}, leader != nullptr ? leader->query_id.get() : 0);
  } else if (debug_query_string != nullptr) {
    begin_message(server_activity(), MyBEEntry->st_query_id);
    statement.title_is_placeholder = !update_process_title;
  } else if (MyBEEntry->st_state == STATE_FASTPATH) {
    begin_message(kFunctionCall, 0);
    statement.progress = Progress::kExecuting;
  }
}

}  // namespace

void begin_message(const Activity& activity, uint64_t query_id) {
  if (application_name != backend.known_application_name) publish_application_name();
  begin_plainly(activity, query_id, new_time(MyBEEntry->st_activity_start_timestamp));
}

void notice_statement() {
  if (titles.servers == nullptr || !update_process_title || debug_query_string == nullptr ||
      statement.progress != Progress::kBetween || !can_begin_plainly())
    return notice_any_work();
  begin_plainly(*titles.servers, MyBEEntry->st_query_id);
}

void install_statement_hooks() {
  RegisterXactCallback(on_transaction_event, nullptr);
  RegisterSubXactCallback(on_subtransaction_event, nullptr);
  install_query_hooks();
}

void attach_statements() {
  awaiting_statement = true;
  if (!backend.is_client) return;
  tapped_comm = *PqCommMethods;
  next_put = std::exchange(tapped_comm.putmessage, on_message);
  handlers.fill(next_put);
  handlers['1'] = handlers['2'] = on_step;  // ParseComplete, BindComplete
  handlers['C'] = handlers['I'] = handlers['s'] =
      on_end;                           // CommandComplete, EmptyQueryResponse, PortalSuspended
  handlers['E'] = on_any_end;           // ErrorResponse
  handlers['Z'] = on_ready;             // ReadyForQuery
  handlers['S'] = on_parameter_status;  // ParameterStatus
  PqCommMethods = &tapped_comm;
}

void detach_statements() {
  end_message(Ending::kDone);  // a client that has gone was sent no error
  awaiting_statement = false;
  handlers.fill(next_put);
}

}  // namespace fastpaths
