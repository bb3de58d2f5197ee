// See naming_worker.h.
#include "blocking/server/naming_worker.h"

#include "extension/board_lifecycle.h"
#include "pg/encodings.h"

namespace fastpaths {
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

void look_up_relations(Oid database) {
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
