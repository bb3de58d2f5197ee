// pg_fast_explain().
#include "extension/core/globals.h"
#include "extension/core/sql_function.h"
#include "locks/server/dry_run.h"
#include "pg/catalog.h"

namespace fastpaths {
namespace {

// The tap cannot allocate, so all the room is taken first. Pages that are not written cost nothing.
constexpr size_t kMaxRequests = 2'000'000;

struct Request {
  Oid relid;
  uint8_t mode;
  uint8_t outcome;
  Phase phase;
};

struct Recording {
  Request* requests;
  size_t count;
  Phase phase;
  int planner_depth;  // at the call
} recording;

void record(CountedRequest request) {
  const Phase phase =
      backend.statement().planner_depth() > recording.planner_depth ? kPlanning : recording.phase;
  if (recording.count < kMaxRequests)
    recording.requests[recording.count] = {request.relid, static_cast<uint8_t>(request.mode),
                                           static_cast<uint8_t>(request.outcome), phase};
  ++recording.count;
}

void enter(Phase phase) {
  backend.locks().count_pending_request();
  recording.phase = phase;
}

void start_recording(MemoryContext memory) {
  recording = {static_cast<Request*>(MemoryContextAlloc(memory, kMaxRequests * sizeof(Request))), 0,
               kPreparing, backend.statement().planner_depth()};
  backend.locks().set_request_listener(record);
}

void warn_of_missing(size_t locks) {
  if (locks == 0) return;
  ereport(
      WARNING,
      errmsg_plural("the list is incomplete: %zu lock that the query needs was held already",
                    "the list is incomplete: %zu locks that the query needs were held already", locks, locks),
      errhint("Run it in a transaction of its own, or use pg_fast_check(), which counts those too."));
}

void stop_recording() {
  backend.locks().set_request_listener(nullptr);
  if (recording.count > kMaxRequests)
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("the query made %zu lock requests, and pg_fast_explain lists at most %zu", recording.count,
                   kMaxRequests));
}

}  // namespace

SQL_FUNCTION(pg_fast_explain_v1) {
  static constexpr std::array<std::string_view, kPhases> kPhaseNames{"parse", "plan", "execute"};
  static constexpr std::array<std::string_view, 3> kOutcomeNames{"fastpath", "overflow", "strong_conflict"};
  Rows rows(fcinfo);
  const char* query = text_to_cstring(PG_GETARG_TEXT_PP(0));
  SPI_connect();
  const bool execute = PG_GETARG_BOOL(1);
  DryRun dry_run("pg_fast_explain", query, execute);
  start_recording(dry_run.memory());
  dry_run.analyze();
  enter(execute ? kExecuting : kPlanning);
  execute ? dry_run.run() : void(dry_run.plan());
  stop_recording();
  warn_of_missing(dry_run.taken().held_already);
  SPI_finish();
  for (size_t i = 0; i < recording.count; ++i) {
    const Request& request = recording.requests[i];
    rows.bigint(i + 1).text(kPhaseNames[request.phase]).oid(request.relid).text(relation_name(request.relid));
    rows.text(GetLockmodeName(DEFAULT_LOCKMETHOD, request.mode)).text(kOutcomeNames[request.outcome]).emit();
  }
  dry_run.finish();
  return Rows::done();
}

}  // namespace fastpaths
