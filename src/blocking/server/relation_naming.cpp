// Looks up the names of the relations that processes wait for. The blocker finder (our worker that examines
// waits) has no database connection. So it writes its requests to the board (our shared memory segment),
// and starts a short-lived "naming worker" in each database, one after another. This file has both sides.
#include "blocking/server/relation_naming.h"

#include "extension/core/globals.h"
#include "extension/core/workers.h"
#include "pg/encodings.h"

namespace fastpaths {
namespace {

// ---- In the blocker finder ----

constexpr int kMaxNamingWorkersPerScan = 4;
constexpr int64_t kMaxWaitForNamesMicros = kMicrosPerSecond / 4;
constexpr std::chrono::milliseconds kExitPollInterval{2};

WorkerHandle naming_worker;

// Returns false if the deadline has passed, or if the blocker finder has been asked to exit. This has to
// poll. The postmaster reports a worker's exit with SIGUSR1, which the blocker finder ignores, as does every
// worker without a database connection.
bool wait_for_naming_worker_to_exit(int64_t deadline) {
  while (naming_worker.is_alive()) {
    if (monotonic_now() >= deadline) return false;
    if (!worker_sleep(kExitPollInterval)) return false;
  }
  return true;
}

bool needs_lookup(const NameRequest& request, Timestamp now) {
  return OidIsValid(request.relation.database) &&
         board.global_state().relation_names.needs_lookup(request.relation, request.wait_since, now);
}

// A healthy server can have short waits on ever new relations. They may start a few workers at once, and
// after that one in every ten seconds.
bool may_start_worker_for_short_wait() {
  constexpr int64_t kMicrosPerWorker = 10 * kMicrosPerSecond;
  constexpr int64_t kMaxWorkersAtOnce = 6;
  static int64_t allowance_used_until = INT64_MIN;
  const int64_t now = monotonic_now();
  allowance_used_until = std::max(allowance_used_until, now - kMaxWorkersAtOnce * kMicrosPerWorker);
  if (allowance_used_until + kMicrosPerWorker > now) return false;
  allowance_used_until += kMicrosPerWorker;
  return true;
}

// ---- In the naming worker ----

constexpr int kNamingWorkerTimeoutMs = 500;

// This has the same effect as SIGTERM.
void on_naming_worker_timeout() {
  ProcDiePending = 1;
  InterruptPending = 1;
  SetLatch(MyLatch);
}

void add_naming_error_context(void* /*unused*/) {
  errcontext("looking up names for pg_fastpaths, which shows OIDs until it has them");
}

void release_database_lock(int /*code*/, Datum /*unused*/) { LockReleaseSession(DEFAULT_LOCKMETHOD); }

// DROP DATABASE and CREATE DATABASE lock the database before they check for connected processes. We hold a
// conflicting lock until we have left the ProcArray, so those commands wait for a moment and never see this
// worker. Otherwise DROP DATABASE WITH (FORCE) would fail for an ordinary owner, who may not terminate the
// worker.
bool try_lock_database(Oid database) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, /*objsubid=*/0);
  // Exit callbacks run in reverse order, so this one runs after RemoveProcFromArray(), which is registered
  // later.
  on_shmem_exit(release_database_lock, /*arg=*/0);
  return LockAcquire(&tag, RowExclusiveLock, /*sessionLock=*/true, /*dontWait=*/true) !=
         LOCKACQUIRE_NOT_AVAIL;
}

// Fills in the answer to a request. The name stays empty if the relation does not exist.
void look_up_relation_name(RelationName& entry) {
  CHECK_FOR_INTERRUPTS();
  // A request counts as answered only if found_at is at least requested_at, and the system clock can be set
  // back.
  entry.found_at = std::max<Timestamp>(GetCurrentTimestamp(), entry.requested_at);
  entry.relid = entry.relation.relid;
  if (!OidIsValid(entry.relid))
    entry.relid = relid_of_filenode(entry.relation.tablespace, entry.relation.relfilenode);
  entry.encoding = GetDatabaseEncoding();
  entry.charset = database_charset();
  entry.name = {};

  const char* name = get_rel_name(entry.relid);
  if (name == nullptr) return;
  const char* schema = get_namespace_name(get_rel_namespace(entry.relid));
  if (schema == nullptr) return;
  const bool omits_schema = strcmp(schema, "public") == 0 || strcmp(schema, "pg_catalog") == 0;
  entry.name.assign(quote_qualified_identifier(omits_schema ? nullptr : schema, name));
}

}  // namespace

void find_relation_names(const Vector<NameRequest>& requests) {
  RelationNames& names = board.global_state().relation_names;
  const int64_t deadline = monotonic_now() + kMaxWaitForNamesMicros;
  const Timestamp now = GetCurrentTimestamp();
  int workers_started = 0;
  Oid failed_database = InvalidOid;  // remembered so that its further requests are skipped at once

  for (size_t first = 0; first < requests.size() && workers_started < kMaxNamingWorkersPerScan; ++first) {
    const Oid database = requests[first].relation.database;
    if (database == failed_database || !needs_lookup(requests[first], now)) continue;
    if (!wait_for_naming_worker_to_exit(deadline)) return;
    // The last worker in this database has just failed, and another one would probably fail too.
    if (names.has_recent_unanswered_request(database, now)) {
      failed_database = database;
      continue;
    }
    if (requests[first].is_short_wait && !may_start_worker_for_short_wait()) continue;

    // One worker handles this request and all later ones for the same database.
    for (size_t i = first; i < requests.size(); ++i) {
      const NameRequest& request = requests[i];
      if (request.relation.database == database && needs_lookup(request, now))
        names.request(request.relation, now);
    }
    naming_worker.start(WorkerType::kNamingWorker, database);
    ++workers_started;
  }
  if (workers_started != 0) wait_for_naming_worker_to_exit(deadline);
}

void naming_worker_main(Oid database) {
  static ErrorContextCallback error_context{/*previous=*/nullptr, add_naming_error_context, /*arg=*/nullptr};
  error_context_stack = &error_context;
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  enable_timeout_after(RegisterTimeout(USER_TIMEOUT, on_naming_worker_timeout), kNamingWorkerTimeoutMs);
  // A connected process can delay DROP DATABASE, so wait at most a millisecond for any lock.
  SetConfigOption("lock_timeout", "1", PGC_SUSET, PGC_S_OVERRIDE);

  // These override ALTER DATABASE SET, by which the database's owner could make the worker fail or flood the
  // log.
  SetConfigOption("client_encoding", "SQL_ASCII", PGC_SUSET, PGC_S_OVERRIDE);
  SetConfigOption("log_min_messages", "error", PGC_SUSET, PGC_S_OVERRIDE);

  if (!try_lock_database(database)) return;
  BackgroundWorkerInitializeConnectionByOid(database, /*useroid=*/InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
  StartTransactionCommand();
  board.global_state().relation_names.answer_requests(database, look_up_relation_name);
  CommitTransactionCommand();
}

}  // namespace fastpaths
