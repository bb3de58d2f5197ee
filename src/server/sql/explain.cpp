// pg_fast_explain().
#include "server/backend/backend.h"
#include "server/pg/catalog.h"
#include "server/pg/lists.h"
#include "server/sql/function.h"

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

void record(SettledRequest request) {
  const Phase phase =
      backend.statement().planner_depth() > recording.planner_depth ? kPlanning : recording.phase;
  if (recording.count < kMaxRequests)
    recording.requests[recording.count] = {request.relid, static_cast<uint8_t>(request.mode),
                                           static_cast<uint8_t>(request.outcome), phase};
  ++recording.count;
}

void enter(Phase phase) {
  backend.settle_locks();
  recording.phase = phase;
}

struct Parameters {
  Oid* types;
  int count;
};

void infer_parameters(ParseState* state, void* argument) {
  auto* parameters = static_cast<Parameters*>(argument);
  setup_parse_variable_parameters(state, &parameters->types, &parameters->count);
}

void refuse(int code, const char* message, const char* hint) {
  ereport(ERROR, errcode(code), errmsg("%s", message), errhint("%s", hint));
}

void plan_only(SPIPlanPtr prepared) {
  CachedPlan* cached = SPI_plan_get_cached_plan(prepared);
  for (const auto* plan : Each<PlannedStmt>(cached->stmt_list)) {
    if (plan->commandType == CMD_UTILITY)
      refuse(ERRCODE_FEATURE_NOT_SUPPORTED, "a utility statement has no plan to explain",
             "Pass execute => true to run it, in a transaction that you can roll back.");
    check_privileges(plan);
  }
  ReleaseCachedPlan(cached, nullptr);
}

void run(SPIPlanPtr prepared) {
  SPIExecuteOptions options{};
  options.dest = None_Receiver;
  if (SPI_execute_plan_extended(prepared, &options) < 0)
    refuse(ERRCODE_FEATURE_NOT_SUPPORTED, "this statement cannot run inside pg_fast_explain",
           "Transaction control, and COPY from or to the client, are not supported.");
}

void explain(const char* query, bool execute) {
  Parameters parameters{};
  SPIPlanPtr prepared = SPI_prepare_params(query, infer_parameters, &parameters, CURSOR_OPT_PARALLEL_OK);
  if (list_length(SPI_plan_get_plan_sources(prepared)) != 1)
    refuse(ERRCODE_INVALID_PARAMETER_VALUE, "pg_fast_explain takes exactly one statement",
           "Call it once for each.");
  if (execute && parameters.count > 0)
    refuse(ERRCODE_UNDEFINED_PARAMETER, "cannot execute a query with parameters",
           "Write the values in, or leave execute false to see the generic plan's locks.");
  enter(execute ? kExecuting : kPlanning);
  execute ? run(prepared) : plan_only(prepared);
}

// The tap writes to the recording until its memory goes, whichever way that comes about. An abort frees the
// query's own memory while it still releases locks, so this is the transaction's.
MemoryContext start_recording() {
  if (!board.lock_tap_works() || !backend.locks().is_counting())
    refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "lock requests are not being counted",
           "Turn pg_fastpaths.track_locks on, and check pg_fast_info.lock_tap.");
  if (backend.has_listener())
    refuse(ERRCODE_FEATURE_NOT_SUPPORTED, "pg_fast_explain cannot explain itself",
           "Pass it the inner query.");
  MemoryContext memory =
      AllocSetContextCreate(CurTransactionContext, "pg_fastpaths explain", ALLOCSET_SMALL_SIZES);
  auto* stop =
      static_cast<MemoryContextCallback*>(MemoryContextAllocZero(memory, sizeof(MemoryContextCallback)));
  stop->func = [](void* /*unused*/) { backend.listen_to_requests(nullptr); };
  MemoryContextRegisterResetCallback(memory, stop);
  recording = {static_cast<Request*>(MemoryContextAlloc(memory, kMaxRequests * sizeof(Request))), 0,
               kPreparing, backend.statement().planner_depth()};
  backend.listen_to_requests(record);
  return memory;
}

void stop_recording() {
  backend.listen_to_requests(nullptr);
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
  MemoryContext memory = start_recording();
  explain(query, PG_GETARG_BOOL(1));
  stop_recording();
  SPI_finish();
  for (size_t i = 0; i < recording.count; ++i) {
    const Request& request = recording.requests[i];
    rows.bigint(i + 1).text(kPhaseNames[request.phase]).oid(request.relid).text(relation_name(request.relid));
    rows.text(GetLockmodeName(DEFAULT_LOCKMETHOD, request.mode)).text(kOutcomeNames[request.outcome]).emit();
  }
  MemoryContextDelete(memory);
  return Rows::done();
}

}  // namespace fastpaths
