// See database.h.
#include "cli/source/database.h"

#include <sqlite3.h>

#include <filesystem>

#include "cli/text/failure.h"

namespace fastpaths {
namespace {

constexpr int64_t kApplicationId = 0x50474650;  // "PGFP"
constexpr int64_t kFormatVersion = 1;
constexpr int kBusyMs = 10'000;

// docs/recordings.md explains it. A released version never changes: test/recordings has one of each.
constexpr const char* kSchema = R"(
CREATE TABLE server (system_identifier INTEGER NOT NULL, data_directory TEXT, cluster_name TEXT, port INTEGER);
CREATE TABLE timeline (at INTEGER PRIMARY KEY, seconds INTEGER NOT NULL, running_ms INTEGER, waiting_ms INTEGER,
  idle_in_transaction_ms INTEGER, idle_ms INTEGER, transactions INTEGER, requests INTEGER, overflows INTEGER,
  connects INTEGER, exits INTEGER, starts INTEGER);
CREATE TABLE queries (userid INTEGER, datid INTEGER, query_key INTEGER, query TEXT NOT NULL, UNIQUE (userid, datid, query_key));
CREATE TABLE kinds (id INTEGER PRIMARY KEY, userid INTEGER, datid INTEGER, query_key INTEGER, query_id INTEGER, datname TEXT,
  usename TEXT, application_name TEXT, backend_type TEXT, wait_event_type TEXT, wait_event TEXT, last_at INTEGER);
CREATE INDEX kinds_by_query ON kinds (query_key, userid, datid, application_name);
CREATE TABLE samples (at INTEGER, kind INTEGER, backend_ms INTEGER NOT NULL, PRIMARY KEY (at, kind)) WITHOUT ROWID;
CREATE TABLE minutes (at INTEGER, kind INTEGER, backend_ms INTEGER NOT NULL, PRIMARY KEY (at, kind)) WITHOUT ROWID;
CREATE TABLE episodes (began_us INTEGER, pid INTEGER, ended_us INTEGER, scale INTEGER NOT NULL, blocks INTEGER, datname TEXT,
  usename TEXT, application_name TEXT, backend_type TEXT, activity TEXT, query_id INTEGER, query TEXT, wait_event_type TEXT,
  wait_event TEXT, waits_for TEXT, held_up_by TEXT, UNIQUE (began_us, pid));
CREATE INDEX episodes_by_scale ON episodes (scale, began_us);
CREATE INDEX episodes_in_the_way ON episodes (scale, began_us) WHERE blocks > 0;
CREATE TABLE thinned (since_us INTEGER, until_us INTEGER);
)";

}  // namespace

Database::Database(std::string path, Mode mode) : path_(std::move(path)) {
  sqlite3* connection = nullptr;
  // An absolute path is never taken for one of SQLite's special names.
  const int status =
      sqlite3_open_v2(std::filesystem::absolute(std::filesystem::u8path(path_)).u8string().c_str(),
                      &connection, mode == kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE, nullptr);
  connection_ = {connection, sqlite3_close_v2};
  check(status);
  sqlite3_busy_timeout(connection, kBusyMs);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0,
                    nullptr);  // one in place of a table could run for ever
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  check_format(mode);
}

void Database::check_format(Mode mode) const {
  if (mode == kWrite && number("PRAGMA page_count") == 0) {
    execute(fmt::format("PRAGMA auto_vacuum = incremental; BEGIN; PRAGMA application_id = {}; PRAGMA "
                        "user_version = {}; {} COMMIT",
                        kApplicationId, kFormatVersion, kSchema)
                .c_str());
  }
  if (number("PRAGMA application_id") != kApplicationId)
    throw Failure("{} is not a recording of pg_fastps", path_);
  if (const int64_t version = number("PRAGMA user_version").value_or(0); version != kFormatVersion)
    throw Failure(
        "the recording {} has format version {}, but this pg_fastps reads version {}: use a newer one", path_,
        version, kFormatVersion);
  if (mode == kRead) return;
  if (Query verdict = query("PRAGMA quick_check(1)"); verdict.next() && verdict.text() != "ok")
    check(SQLITE_CORRUPT);
  // Readers and the writer do not wait for each other. The log is folded in after each commit, so that the
  // file alone is worth copying.
  execute(
      "PRAGMA journal_mode = wal; PRAGMA synchronous = normal; PRAGMA wal_autocheckpoint = 1; PRAGMA "
      "journal_size_limit = 1048576");
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  if (status == SQLITE_NOTADB) throw Failure("{} is not a recording of pg_fastps", path_);
  if (status == SQLITE_CORRUPT) throw Failure("the recording {} is damaged", path_);
  if (status == SQLITE_ERROR)
    throw Failure("the recording {} is damaged: {}", path_, sqlite3_errmsg(connection_.get()));
  const int cause =
      status == SQLITE_CANTOPEN || status == SQLITE_IOERR ? sqlite3_system_errno(connection_.get()) : 0;
  throw Failure("cannot use the recording {}: {}", path_,
                cause != 0 ? std::system_category().message(cause) : sqlite3_errmsg(connection_.get()));
}

Database::Query Database::query(const char* sql) const {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr));
  return {*this, statement};
}

void Database::execute(const char* sql) const {
  check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

void Database::fold_log_in() const {
  sqlite3_busy_timeout(connection_.get(), 0);
  sqlite3_exec(connection_.get(), "PRAGMA journal_mode = delete", nullptr, nullptr, nullptr);
}

Database::Query::Query(const Database& database, sqlite3_stmt* statement)
    : database_(&database), statement_(statement, sqlite3_finalize) {}

void Database::Query::reset() { sqlite3_reset(statement_.get()); }

void Database::Query::bind(int index, std::optional<int64_t> value) {
  database_->check(value ? sqlite3_bind_int64(statement_.get(), index, *value)
                         : sqlite3_bind_null(statement_.get(), index));
}

void Database::Query::bind(int index, const std::string& value) {
  database_->check(sqlite3_bind_text(statement_.get(), index, value.empty() ? nullptr : value.data(),
                                     static_cast<int>(value.size()), SQLITE_TRANSIENT));
}

bool Database::Query::next() {
  column_ = 0;
  const int status = sqlite3_step(statement_.get());
  database_->check(status);
  return status == SQLITE_ROW;
}

int64_t Database::Query::number() { return sqlite3_column_int64(statement_.get(), column_++); }
bool Database::Query::is_null() const {
  return sqlite3_column_type(statement_.get(), column_) == SQLITE_NULL;
}

std::string Database::Query::text() {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column_++));
  return text != nullptr ? text : "";
}

}  // namespace fastpaths
