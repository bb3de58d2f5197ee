// Implements database.h: the schema of each format, how a file is opened, and a thin wrapper of SQLite.
#include "cli/source/recording_database.h"

#include <sqlite3.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "cli/text/output.h"
#include "platform/platform.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

constexpr int64_t kApplicationId = 0x50474650;  // "PGFP"
constexpr int kBusyMs = 10'000;

// What each format adds to the one before. docs/recordings.md explains the tables. A released format never
// changes, and its tables keep their columns: test/recordings has a file of each.
constexpr std::array<const char*, RecordingDatabase::kFormatVersion> kSchemaSteps{
    R"(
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
)",
    R"(
CREATE TABLE settings (keep_seconds INTEGER, max_bytes INTEGER, keeps_constants INTEGER NOT NULL,
  lacks_query_text INTEGER NOT NULL);
CREATE TABLE runs (id INTEGER PRIMARY KEY, began_us INTEGER UNIQUE, since INTEGER NOT NULL, until INTEGER NOT NULL);
CREATE TABLE repeats (at INTEGER PRIMARY KEY, seconds INTEGER NOT NULL);
CREATE TABLE episode_hashes (began_us INTEGER, pid INTEGER, text_hash INTEGER NOT NULL, PRIMARY KEY (began_us, pid))
  WITHOUT ROWID;
INSERT INTO settings VALUES (NULL, NULL, 0, 0);
INSERT INTO runs SELECT NULL, NULL, (SELECT min(at) FROM timeline), at + seconds FROM timeline ORDER BY at DESC LIMIT 1;
)"};

bool exists(const std::string& path) { return platform::stat_file(path.c_str()).has_value(); }

// Byte 18 of the header is 2 for a file that has a write-ahead log.
bool is_marked_for_wal(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  file.seekg(18);
  return file.get() == 2;
}

std::string to_uri(const std::string& absolute_path) {
  std::string uri = absolute_path[0] == '/' ? "file://" : "file:///";
  for (const char c : absolute_path) {
    const bool is_special = c == '%' || c == '?' || c == '#';
    uri += is_special ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return uri;
}

}  // namespace

std::string real_path(const std::string& path) {
  std::error_code error;
  const auto real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(std::filesystem::u8path(path)), error);
  if (error) throw Failure("cannot use {}: {}", path, error.message());
  return real.generic_u8string();
}

// SQLite would make a -wal and a -shm file beside a copy that is marked as having a log, which fails in a
// directory that is read-only. Nobody is writing to a file that lacks those two, so it is read without them.
RecordingDatabase::RecordingDatabase(std::string path, Mode mode) : path_(std::move(path)) {
  const std::string file = real_path(path_);
  if (const auto found = platform::stat_file(file.c_str()); found && !found->is_regular_file)
    throw Failure("{} is not a recording of pg_fastps", path_);
  const bool has_log = exists(file + "-wal");
  const bool is_copy = mode == kRead && !(has_log && exists(file + "-shm")) && is_marked_for_wal(file);
  const char* vfs_without_locks = platform::kIsUnix ? "unix-none" : "win32-none";

  sqlite3* connection = nullptr;
  const std::string uri = to_uri(file) + (is_copy && !has_log ? "?immutable=1" : "");
  const int flags = SQLITE_OPEN_URI | (mode == kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
  const int status = sqlite3_open_v2(uri.c_str(), &connection, flags, is_copy ? vfs_without_locks : nullptr);
  connection_ = {connection, sqlite3_close_v2};
  check(status);
  sqlite3_busy_timeout(connection, kBusyMs);
  // A view in place of a table could run for ever.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  if (is_copy) {
    // In this mode the index of the log is kept in memory.
    execute("PRAGMA locking_mode = exclusive");
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  }
  check_format(mode);
}

void RecordingDatabase::check_format(Mode mode) const {
  if (mode == kRecord && select_int("PRAGMA page_count") == 0) {
    execute("PRAGMA auto_vacuum = incremental; BEGIN");
    execute(fmt::format("PRAGMA application_id = {}", kApplicationId).c_str());
    migrate();
    execute("COMMIT");
  }
  const int64_t version = format_version();
  if (select_int("PRAGMA application_id") != kApplicationId || version < 1)
    throw Failure("{} is not a recording of pg_fastps", path_);
  if (version > kFormatVersion)
    throw Failure(
        "the recording {} has format version {}, but this pg_fastps reads up to version {}: use a newer one",
        path_, version, kFormatVersion);
  if (mode == kRead) return;
  if (Query verdict = query("PRAGMA quick_check(1)"); verdict.next() && verdict.next_text() != "ok")
    check(SQLITE_CORRUPT);
}

int64_t RecordingDatabase::format_version() const { return select_int("PRAGMA user_version").value_or(0); }

void RecordingDatabase::migrate() const {
  for (int64_t version = format_version(); version < kFormatVersion; ++version) {
    execute(kSchemaSteps[version]);
    execute(fmt::format("PRAGMA user_version = {}", version + 1).c_str());
  }
}

// The log is folded in after each commit, so that the file alone is worth copying.
void RecordingDatabase::enable_wal() const {
  execute(
      "PRAGMA journal_mode = wal; PRAGMA synchronous = normal; PRAGMA wal_autocheckpoint = 1;"
      "PRAGMA journal_size_limit = 1048576");
}

void RecordingDatabase::checkpoint_and_leave_wal() const {
  sqlite3_busy_timeout(connection_.get(), 0);
  for (const char* sql : {"ROLLBACK", "PRAGMA wal_checkpoint(truncate)", "PRAGMA journal_mode = delete"})
    sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr);
}

void RecordingDatabase::check(int status) const {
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

RecordingDatabase::Query RecordingDatabase::query(const char* sql) const {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr));
  return {*this, statement};
}

void RecordingDatabase::execute(const char* sql) const {
  check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

RecordingDatabase::Query::Query(const RecordingDatabase& database, sqlite3_stmt* statement)
    : database_(&database), statement_(statement, sqlite3_finalize) {}

void RecordingDatabase::Query::reset() { sqlite3_reset(statement_.get()); }

void RecordingDatabase::Query::bind(int index, std::optional<int64_t> value) {
  database_->check(value ? sqlite3_bind_int64(statement_.get(), index, *value)
                         : sqlite3_bind_null(statement_.get(), index));
}

void RecordingDatabase::Query::bind(int index, std::string_view value) {
  database_->check(sqlite3_bind_text(statement_.get(), index, value.empty() ? nullptr : value.data(),
                                     static_cast<int>(value.size()), SQLITE_TRANSIENT));
}

bool RecordingDatabase::Query::next() {
  column_ = 0;
  const int status = sqlite3_step(statement_.get());
  database_->check(status);
  return status == SQLITE_ROW;
}

int64_t RecordingDatabase::Query::next_int() { return sqlite3_column_int64(statement_.get(), column_++); }
bool RecordingDatabase::Query::is_null() const {
  return sqlite3_column_type(statement_.get(), column_) == SQLITE_NULL;
}

std::string RecordingDatabase::Query::next_text() {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column_++));
  return text != nullptr ? text : "";
}

// The lock file exists only while it is locked, or after its owner was killed.
RecordingLock::RecordingLock(const std::string& recording) : path_(real_path(recording) + "-lock") {
  if (const auto found = platform::stat_file(recording.c_str()); found && !found->is_regular_file)
    throw Failure("{} is not a recording of pg_fastps", recording);
  const auto locked = platform::lock_file(path_.c_str()) ? platform::stat_file(path_.c_str()) : std::nullopt;
  if (!locked && errno == EWOULDBLOCK) throw Failure("another pg_fastps is recording to {}", recording);
  if (!locked) throw Failure("cannot change {}: cannot lock {}: {}", recording, path_, strerror(errno));
  file_ = *locked;
}

// If somebody has removed our file, the one under its name is another recorder's.
RecordingLock::~RecordingLock() {
  const auto found = platform::stat_file(path_.c_str());
  if (found && found->is(file_)) std::remove(path_.c_str());
}

}  // namespace fastpaths
