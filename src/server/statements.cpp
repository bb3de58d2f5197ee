// The protocol messages and transaction events that bound a statement. See statements.h.
#include "server/statements.h"

#include "server/exit_timer.h"
#include "server/statement_report.h"
#include "server/statement_steps.h"
#include "server/transients.h"

namespace fastpaths {

Statement statement;
bool awaiting_statement;

namespace {

const PQcommMethods* next_comm;
PQcommMethods tapped_comm;

[[gnu::always_inline]] inline void end_message(Ending ending) {
  settle_locks();
  if (unlikely(is_worth_reporting())) report_statement(ending);
  if (ending != Ending::kStep) start_next_statement();
  statement.progress = Progress::kBetween;
  awaiting_statement = true;
}

// Parse or Bind is complete.
[[gnu::always_inline]] inline void end_step(const Activity& activity) {
  if (statement.progress == Progress::kBetween)
    begin_message(activity, MyBEEntry->st_query_id);
  else if (statement.title_is_placeholder)
    amend_activity(activity);
  end_message(Ending::kStep);
}

[[gnu::always_inline]] inline void become_idle(char transaction_status) {
  static constexpr std::array kStates{Activity::of(kIdle), Activity::of(kIdleInTransaction),
                                      Activity::of(kAborted)};
  end_message(Ending::kDone);
  statement.query_id = 0;
  if (!titles.on) return;
  const Activity& state = kStates[transaction_status == 'I' ? 0 : transaction_status == 'T' ? 1 : 2];
  publish_title(state, MyBEEntry->st_state_start_timestamp, 0);
}

[[gnu::noinline]] int on_boundary_message(char type, const char* body, size_t length) {
  static constexpr Activity kParse = Activity::of("PARSE");
  static constexpr Activity kBind = Activity::of("BIND");
  switch (type) {
    case '1': end_step(kParse); break;              // ParseComplete
    case '2': end_step(kBind); break;               // BindComplete
    case 'Z': become_idle(body[0]); break;          // ReadyForQuery
    case 'S': publish_application_name(); break;    // ParameterStatus
    case 'E': end_message(Ending::kFailed); break;  // ErrorResponse
    default: end_message(Ending::kDone);            // CommandComplete, EmptyQueryResponse, PortalSuspended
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

void end_transaction(bool aborted) {
  if (unlikely(proc_exit_inprogress)) aborted ? notice_abort_at_exit() : notice_exit();
  count_transaction();
  if (unlikely(transients.changed != NIL)) settle_transients(aborted);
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

// Anything but the beginning of a client's statement.
[[gnu::noinline]] void notice_other_work() {
  static constexpr Activity kFunctionCall = Activity::of("<FASTPATH>");
  if (proc_exit_inprogress) {
    notice_exit();
  } else if (statement.progress != Progress::kBetween) {
    // A procedure has committed, and goes on in a new transaction.
    awaiting_statement = false;
    backend.slot->transaction_start.set(GetCurrentTransactionStartTimestamp());
  } else if (!backend.is_client) {
    const Slot* leader = leader_slot();
    if (IsTransactionState()) begin_message({}, leader != nullptr ? leader->query_id.get() : 0);
  } else if (MyBEEntry->st_state == STATE_FASTPATH) {
    begin_message(kFunctionCall, 0);
    statement.progress = Progress::kExecuting;
  }
}

}  // namespace

void notice_statement() {
  if (unlikely(debug_query_string == nullptr || !backend.is_client ||
               statement.progress != Progress::kBetween))
    return notice_other_work();
  begin_message(server_activity(), MyBEEntry->st_query_id);
  statement.title_is_placeholder = !update_process_title;
}

void install_statement_hooks() {
  RegisterXactCallback(on_transaction_event, nullptr);
  install_query_hooks();
}

void attach_statements() {
  awaiting_statement = true;
  if (!backend.is_client) return;
  tapped_comm = *PqCommMethods;
  tapped_comm.putmessage = on_message;
  next_comm = std::exchange(PqCommMethods, &tapped_comm);
}

void detach_statements() {
  end_message(Ending::kDone);  // a client that has gone was sent no error
  awaiting_statement = false;
}

}  // namespace fastpaths
