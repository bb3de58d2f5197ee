// A library with the hooks that every statement passes in pg_fastpaths, in which it does nothing. It shows
// what being called costs.
#include "pg/compat.h"

namespace {

PQcommMethods comm;
decltype(PQcommMethods::putmessage) prev_putmessage;
volatile bool has_returned;  // as ours, two of the hooks go on after the server's part

int on_message(char type, const char* body, size_t length) { return prev_putmessage(type, body, length); }

void on_authentication(Port* /*port*/, int /*status*/) {
  comm = *PqCommMethods;
  prev_putmessage = std::exchange(comm.putmessage, on_message);
  PqCommMethods = &comm;
}

void on_analyzed(ParseState* /*state*/, Query* /*query*/, fastpaths::Jumble* /*jumble*/) {}

PlannedStmt* on_planner(Query* query, const char* text, PLANNER_PARAMETERS) {
  PlannedStmt* plan = standard_planner(query, text, PLANNER_ARGUMENTS);
  has_returned = true;
  return plan;
}

void on_executor_start(QueryDesc* query, int flags) { standard_ExecutorStart(query, flags); }

void on_executor_run(QueryDesc* query, EXECUTOR_RUN_PARAMETERS) {
  standard_ExecutorRun(query, EXECUTOR_RUN_ARGUMENTS);
  has_returned = true;
}

void on_transaction_event(XactEvent /*event*/, void* /*unused*/) {}

}  // namespace

extern "C" {

PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server's name for it
PGDLLEXPORT void _PG_init() {
  ClientAuthentication_hook = on_authentication;
  post_parse_analyze_hook = on_analyzed;
  planner_hook = on_planner;
  ExecutorStart_hook = on_executor_start;
  ExecutorRun_hook = on_executor_run;
  RegisterXactCallback(on_transaction_event, nullptr);
}
}
