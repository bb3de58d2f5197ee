// A library for the benchmarks. It installs the hooks of pg_fastpaths that every query passes through, but
// does nothing in them. This shows how much of our overhead comes from merely being called.
#include "pg/compat.h"

namespace {

PQcommMethods wrapped_methods;
decltype(PQcommMethods::putmessage) prev_putmessage;

// The real planner and ExecutorRun hooks do more work after the server's function has returned. Writing this
// variable after the call keeps the compiler from making a tail call.
volatile bool prevents_tail_call;

int on_putmessage(char type, const char* body, size_t length) { return prev_putmessage(type, body, length); }

// Wraps the function that sends protocol messages to the client, as pg_fastpaths does.
void on_authentication(Port* /*port*/, int /*status*/) {
  wrapped_methods = *PqCommMethods;
  prev_putmessage = wrapped_methods.putmessage;
  wrapped_methods.putmessage = on_putmessage;
  PqCommMethods = &wrapped_methods;
}

void on_post_parse_analyze(ParseState* /*state*/, Query* /*query*/, fastpaths::HookJumbleState* /*jumble*/) {}

PlannedStmt* on_planner(Query* query, const char* query_string, PLANNER_PARAMETERS) {
  PlannedStmt* plan = standard_planner(query, query_string, PLANNER_ARGUMENTS);
  prevents_tail_call = true;
  return plan;
}

void on_executor_start(QueryDesc* query, int flags) { standard_ExecutorStart(query, flags); }

void on_executor_run(QueryDesc* query, EXECUTOR_RUN_PARAMETERS) {
  standard_ExecutorRun(query, EXECUTOR_RUN_ARGUMENTS);
  prevents_tail_call = true;
}

void on_transaction_event(XactEvent /*event*/, void* /*unused*/) {}

}  // namespace

extern "C" {

PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server looks for this name
PGDLLEXPORT void _PG_init() {
  ClientAuthentication_hook = on_authentication;
  post_parse_analyze_hook = on_post_parse_analyze;
  planner_hook = on_planner;
  ExecutorStart_hook = on_executor_start;
  ExecutorRun_hook = on_executor_run;
  RegisterXactCallback(on_transaction_event, nullptr);
}
}
