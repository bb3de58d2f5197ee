// The SQL function pg_fast_explain(), which plans or executes a query, and lists each of the query's weak
// lock requests with its outcome.
#include "extension/core/globals.h"
#include "extension/core/sql_function.h"
#include "locks/server/query_probe.h"
#include "pg/catalog.h"

namespace fastpaths {
namespace {

// Requests are recorded inside the lock manager, where nothing may be allocated. So there is room for this
// many from the start. Pages that are never written use no physical memory.
constexpr size_t kMaxRecordedRequests = 2'000'000;

struct RecordedRequest {
  Oid relid;
  uint8_t mode;
  uint8_t outcome;  // kFastPathGrants, kOverflows or kStrongConflicts
  Phase phase;
};

struct RequestRecording {
  RecordedRequest* requests;
  size_t count;             // includes the requests for which there was no room
  Phase phase;              // the phase of the requests that are made outside the planner
  int outer_planner_depth;  // not zero if the planner is evaluating pg_fast_explain() itself
};
RequestRecording recording;

void record_request(CountedRequest request) {
  if (recording.count < kMaxRecordedRequests) {
    const bool is_in_planner = backend.statement().planner_depth() > recording.outer_planner_depth;
    RecordedRequest& recorded = recording.requests[recording.count];
    recorded.relid = request.relid;
    recorded.mode = static_cast<uint8_t>(request.mode);
    recorded.outcome = static_cast<uint8_t>(request.outcome);
    recorded.phase = is_in_planner ? kPlanning : recording.phase;
  }
  ++recording.count;
}

void start_recording(MemoryContext memory) {
  const size_t bytes = kMaxRecordedRequests * sizeof(RecordedRequest);
  recording.requests = static_cast<RecordedRequest*>(MemoryContextAlloc(memory, bytes));
  recording.count = 0;
  recording.phase = kBeforePlanning;
  recording.outer_planner_depth = backend.statement().planner_depth();
  backend.locks().set_request_listener(record_request);
}

void set_recorded_phase(Phase phase) {
  // A request is counted only at the next lock event, so the previous phase may have left one uncounted.
  backend.locks().count_pending_request();
  recording.phase = phase;
}

void stop_recording() {
  backend.locks().set_request_listener(nullptr);
  if (recording.count > kMaxRecordedRequests) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("the query made %zu lock requests, and pg_fast_explain lists at most %zu", recording.count,
                   kMaxRecordedRequests));
  }
}

// Taking a lock that the transaction already holds is not a request, so such a lock is not recorded.
void warn_about_locks_already_held(size_t count) {
  if (count == 0) return;
  ereport(
      WARNING,
      errmsg_plural("the list is incomplete: %zu lock that the query needs was held already",
                    "the list is incomplete: %zu locks that the query needs were held already", count, count),
      errhint("Run it in a transaction of its own, or use pg_fast_check(), which counts those too."));
}

void emit_recorded_requests(Rows& rows) {
  // These are indexed by RecordedRequest::phase and by RecordedRequest::outcome.
  static constexpr std::array<std::string_view, kPhaseCount> kPhaseNames{"parse", "plan", "execute"};
  static constexpr std::array<std::string_view, 3> kOutcomeNames{"fastpath", "overflow", "strong_conflict"};

  for (size_t i = 0; i < recording.count; ++i) {
    const RecordedRequest& request = recording.requests[i];
    rows.bigint(i + 1);
    rows.text(kPhaseNames[request.phase]);
    rows.oid(request.relid).text(relation_name(request.relid));
    rows.text(GetLockmodeName(DEFAULT_LOCKMETHOD, request.mode));
    rows.text(kOutcomeNames[request.outcome]);
    rows.emit();
  }
}

}  // namespace

SQL_FUNCTION(pg_fast_explain_v1) {
  Rows rows(fcinfo);
  const char* query = text_to_cstring(PG_GETARG_TEXT_PP(0));
  const bool execute = PG_GETARG_BOOL(1);

  SPI_connect();
  QueryProbe probe("pg_fast_explain", query, execute);
  start_recording(probe.memory());
  probe.analyze();
  if (execute) {
    set_recorded_phase(kExecuting);
    probe.run();
  } else {
    set_recorded_phase(kPlanning);
    probe.plan();
  }
  stop_recording();
  warn_about_locks_already_held(probe.taken_locks().already_held_count);
  SPI_finish();

  // The recording is in the probe's memory, so finish() must come last.
  emit_recorded_requests(rows);
  probe.finish();
  return Rows::done();
}

}  // namespace fastpaths
