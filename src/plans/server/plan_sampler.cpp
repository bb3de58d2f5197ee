// Passes a backend's plan samples to the collector (our sampling background worker). While a sampled call
// runs, its sample is in the backend's entry on the board (our shared memory segment), because a call with a
// bad plan may never end.
#include "plans/server/plan_sampler.h"

#include "extension/core/globals.h"
#include "locks/server/statement_identity.h"
#include "plans/sample_schedule.h"
#include "plans/server/plan_walker.h"

namespace fastpaths {
namespace {

PlanSampleSchedule plan_schedule;
PlanSample running_sample;  // its pid is zero unless a sampled call is running
int64_t running_since;      // by monotonic_now()

// Only a generic plan is referred to by both its prepared statement and the portal.
bool has_generic_plan(const QueryDesc& query) {
  const bool has_parameters = query.params != nullptr && query.params->numParams > 0;
  return has_parameters && ActivePortal->cplan != nullptr && ActivePortal->cplan->refcount > 1;
}

[[gnu::noinline]] void send_plan_texts(const PlanKey& key, const PlanOutline& outline) {
  const BackendIdentity& identity = backend.own().identity();
  PlanTexts texts{};
  texts.key = key;
  texts.encoding = identity.encoding;
  texts.charset = identity.charset;
  texts.outline.assign(outline.text());
  const SentText statement = isolate_current_statement();
  if (!statement.text.empty()) {
    TextBuffer buffer;
    texts.statement.assign(
        normalize(statement.text, statement.is_truncated, buffer.data(), buffer.size()).text);
  }
  board.plan_exchange().texts.ring().push_concurrently(texts);
}

[[gnu::cold]] bool begin_plan_sample(const QueryDesc& query) {
  // A query inside a function can look like a top-level query, but has another query id.
  const uint64_t query_id = query.plannedstmt->queryId;
  const bool is_clients_statement = query_id != 0 && query_id == backend.statement().query_id() &&
                                    backend.own().is_attached() && backend.statements().is_client();
  if (!is_clients_statement || query.already_executed || running_sample.pid != 0) return false;

  PlanOutline outline;
  const BackendIdentity& identity = backend.own().identity();
  running_sample.flags = outline_plan(query, outline);
  if (has_generic_plan(query)) running_sample.flags |= kIsGenericPlan;
  running_sample.key = {identity.userid, identity.datid, query_id, outline.plan_id()};
  running_sample.pid = MyProcPid;
  if (settings.track_query_text && !board.plan_exchange().known.contains(running_sample.key))
    send_plan_texts(running_sample.key, outline);

  running_sample.started_at = GetCurrentTimestamp();
  backend.own().entry().running_plan.store(running_sample);
  running_since = monotonic_now();
  return true;
}

void finish_running_sample(bool is_usable, int64_t micros) {
  running_sample.micros = micros;
  // A call that has waited for a lock is not slow because of its plan.
  const bool has_waited = PostgresServer::last_lock_wait_start() >= running_sample.started_at;
  // If the queue is full, the sample is dropped.
  if (is_usable && !has_waited) board.plan_queue(backend.own().proc_number()).push(running_sample);
  running_sample = {};
  backend.own().entry().running_plan.store({});
}

// A backend samples its first statement, so an application that connects for each statement would have all of
// its statements sampled. Only a limited number of a role's new sessions therefore start sampling at once.
[[gnu::cold]] void postpone_sampling_if_sessions_are_frequent(Timestamp now) {
  constexpr uint32_t kMaxSessionsPerSecond = 20;
  if (!backend.own().is_attached() || !backend.statements().is_client()) return;
  RateByRole& sessions = board.global_state().new_sessions_with_plans;
  if (sessions.add_one(backend.own().identity().userid, now) > kMaxSessionsPerSecond)
    plan_schedule.postpone(now);
}

}  // namespace

[[gnu::hot]] bool begin_plan_sample_if_due(const QueryDesc& query) {
  const uint64_t query_id = query.plannedstmt->queryId;
  // The queries of a function must not use up the samples.
  if (!settings.track_plans || query_id != backend.statement().query_id()) return false;
  const Timestamp now = GetCurrentStatementStartTimestamp();
  if (plan_schedule.is_new()) postpone_sampling_if_sessions_are_frequent(now);
  return plan_schedule.should_sample(query_id, now) && begin_plan_sample(query);
}

// The time for the first rows says little about a plan, because one plan may sort and another may not.
[[gnu::cold]] void end_plan_sample(const QueryDesc& query, uint64_t row_limit) {
  const bool has_run_to_end = row_limit == 0 || query.estate->es_processed < row_limit;
  finish_running_sample(has_run_to_end, monotonic_now() - running_since);
}

// A call that a timeout has cancelled took at least this long. A call that fails at once says nothing.
[[gnu::cold]] void end_plan_sample_after_error() {
  constexpr int64_t kMinFailedMicros = 100'000;
  if (running_sample.pid == 0) return;
  const int64_t micros = monotonic_now() - running_since;
  finish_running_sample(/*is_usable=*/micros >= kMinFailedMicros, micros);
}

}  // namespace fastpaths
