// See naming.h.
#include "blocking/server/relation_naming.h"

#include "extension/core/globals.h"
#include "extension/core/workers.h"
#include "pg/encodings.h"

namespace fastpaths {
namespace {

constexpr int kMostWorkersForALook = 4;
constexpr int64_t kLongestDelay = kMicrosPerSecond / 4;

WorkerHandle worker;

// We poll: a worker without a database ignores the signal by which the postmaster would tell us.
bool wait_for_worker(int64_t deadline) {
  while (worker.is_alive())
    if (monotonic_now() >= deadline || !worker_sleep(std::chrono::milliseconds(2))) return false;
  return true;
}

}  // namespace

void find_names(const Vector<WantedName>& wanted) {
  RelationNames& names = board.shared().relation_names;
  const int64_t deadline = monotonic_now() + kLongestDelay;
  const Timestamp now = GetCurrentTimestamp();
  const auto is_due = [&](const WantedName& name) {
    return OidIsValid(name.ref.database) && names.is_due(name.ref, name.since, now);
  };
  int started = 0;
  Oid failed = InvalidOid;
  for (const WantedName* first = wanted.begin(); first != wanted.end() && started < kMostWorkersForALook;
       ++first) {
    if (first->ref.database == failed || !is_due(*first)) continue;
    if (!wait_for_worker(deadline)) return;
    if (names.has_just_failed(first->ref.database, now)) {
      failed = first->ref.database;
      continue;
    }
    for (const WantedName* name = first; name != wanted.end(); ++name)
      if (name->ref.database == first->ref.database && is_due(*name)) names.ask(name->ref, now);
    worker.start(WorkerType::kNamingWorker, first->ref.database);
    ++started;
  }
  wait_for_worker(deadline);
}

namespace {

constexpr int kLongestLifeMs = 500;

void give_up() {
  ProcDiePending = 1;
  InterruptPending = 1;
  SetLatch(MyLatch);
}

void explain_error(void* /*unused*/) {
  errcontext("looking up names for pg_fastpaths, which shows OIDs until it has them");
}

void release_database(int /*code*/, Datum /*unused*/) { LockReleaseSession(DEFAULT_LOCKMETHOD); }

// DROP DATABASE and CREATE DATABASE take this lock before they look for connected processes. We hold it until
// we are no longer one, so they wait for a moment and never see us. With FORCE, an ordinary owner would be
// refused for lack of the right to end us.
bool hold_database(Oid database) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
  on_shmem_exit(release_database, 0);  // runs after the callback that takes us off the list of processes
  return LockAcquire(&tag, RowExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

void look_up(RelationName& entry) {
  CHECK_FOR_INTERRUPTS();
  entry.found_at = std::max<Timestamp>(GetCurrentTimestamp(), entry.asked_at);
  entry.relid =
      OidIsValid(entry.ref.relid) ? entry.ref.relid : relid_of_file(entry.ref.tablespace, entry.ref.file);
  entry.encoding = GetDatabaseEncoding();
  entry.charset = database_charset();
  entry.name = {};
  const char* name = get_rel_name(entry.relid);
  const char* schema = name != nullptr ? get_namespace_name(get_rel_namespace(entry.relid)) : nullptr;
  if (schema == nullptr) return;
  const bool is_usual = strcmp(schema, "public") == 0 || strcmp(schema, "pg_catalog") == 0;
  entry.name.assign(quote_qualified_identifier(is_usual ? nullptr : schema, name));
}

}  // namespace

void naming_worker_main(Oid database) {
  static ErrorContextCallback context{nullptr, explain_error, nullptr};
  error_context_stack = &context;
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  enable_timeout_after(RegisterTimeout(USER_TIMEOUT, give_up), kLongestLifeMs);
  SetConfigOption("lock_timeout", "1", PGC_SUSET, PGC_S_OVERRIDE);
  // The database's owner can set what would make us fail, or fill the log.
  SetConfigOption("client_encoding", "SQL_ASCII", PGC_SUSET, PGC_S_OVERRIDE);
  SetConfigOption("log_min_messages", "error", PGC_SUSET, PGC_S_OVERRIDE);
  if (!hold_database(database)) return;
  BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
  StartTransactionCommand();
  board.shared().relation_names.answer(database, look_up);
  CommitTransactionCommand();
}

}  // namespace fastpaths
