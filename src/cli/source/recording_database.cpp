// Opens and checks a recording (the SQLite file of pg_fastps --record), and
// wraps the SQLite calls that pg_fastps needs. It also has the lock that keeps two programs from changing one
// recording.
#include "cli/source/recording_database.h"

#include <sqlite3.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "cli/source/recording_schema.h"
#include "cli/text/output.h"
#include "platform/platform.h"
#include "platform/tool.h"

namespace fastpaths {
namespace {

constexpr int64_t kApplicationId = 0x50474650;  // "PGFP"
constexpr int kBusyTimeoutMs = 10'000;
constexpr int kLeastSqliteVersion = 3'034'000;

static_assert(kSchemaSteps.size() == RecordingDatabase::kFormatVersion);

Failure not_a_recording(const std::string& path) {
  return Failure("{} is not a recording of pg_fastps", path);
}

bool file_exists(const std::string& path) { return platform::stat_file(path.c_str()).has_value(); }

// Whether the path names something like a directory, a pipe or a device.
bool is_special_file(const std::string& path) {
  const std::optional<platform::FileInfo> info = platform::stat_file(path.c_str());
  return info && !info->is_regular_file;
}

// Whether the header of an SQLite file says that it uses a write-ahead log.
bool is_in_wal_mode(const std::string& path) {
  constexpr int kWriteVersionOffset = 18;
  constexpr int kWalWriteVersion = 2;
  std::ifstream file(path, std::ios::binary);
  file.seekg(kWriteVersionOffset);
  return file.get() == kWalWriteVersion;
}

// Percent-encodes the characters that have a special meaning in a URI.
std::string to_file_uri(const std::string& absolute_path) {
  std::string uri = "file://";
  if (absolute_path[0] != '/') uri += '/';  // before a Windows drive letter
  for (const char character : absolute_path) {
    if (character == '%' || character == '?' || character == '#')
      uri += fmt::format("%{:02X}", static_cast<int>(character));
    else
      uri += character;
  }
  return uri;
}

}  // namespace

std::string real_path(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(fs::u8path(path)), error);
  if (error) throw Failure("cannot use {}: {}", path, error.message());
  return resolved.generic_u8string();
}

// ---- Opening a recording ----

RecordingDatabase::RecordingDatabase(std::string path, Mode mode) : path_(std::move(path)) {
  // The library that is loaded can be older than the header that the build has checked.
  if (sqlite3_libversion_number() < kLeastSqliteVersion) {
    throw Failure("recordings need SQLite 3.34 or later, and this system has {}", sqlite3_libversion());
  }
  open_connection(mode);
  if (mode == kRecord && select_int("PRAGMA page_count") == 0) create_schema();
  check_format();
  if (mode != kRead) check_integrity();
}

void RecordingDatabase::open_connection(Mode mode) {
  const std::string file = real_path(path_);
  if (is_special_file(file)) throw not_a_recording(path_);

  // A copy of a recording can be in WAL mode but lack its -wal or -shm file. SQLite would create them, which
  // fails in a read-only directory. No process can be writing to such a copy, so it is read without locks.
  const bool has_wal_file = file_exists(file + "-wal");
  const bool may_have_writer = has_wal_file && file_exists(file + "-shm");
  const bool is_reading_copy = mode == kRead && !may_have_writer && is_in_wal_mode(file);
  std::string uri = to_file_uri(file);
  const char* vfs = nullptr;
  if (is_reading_copy) {
    vfs = platform::kIsUnix ? "unix-none" : "win32-none";  // these do no locking
    if (!has_wal_file) uri += "?immutable=1";              // this keeps SQLite from creating a -wal file
  }

  sqlite3* connection = nullptr;
  const int access = mode == kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  const int status = sqlite3_open_v2(uri.c_str(), &connection, SQLITE_OPEN_URI | access, vfs);
  connection_ = std::shared_ptr<sqlite3>(connection, sqlite3_close_v2);
  check_status(status);
  sqlite3_busy_timeout(connection, kBusyTimeoutMs);

  // The file is not trusted. A trigger, or a view with the name of one of our tables, could run forever.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, /*enable=*/0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, /*enable=*/0, nullptr);

  if (is_reading_copy) {
    // In exclusive mode, SQLite keeps the index of the log in private memory and needs no -shm file.
    execute("PRAGMA locking_mode = exclusive");
    // Closing the connection must not checkpoint the log, because the copy is only being read.
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, /*enable=*/1, nullptr);
  }
}

void RecordingDatabase::create_schema() const {
  execute("PRAGMA auto_vacuum = incremental; BEGIN");
  execute(fmt::format("PRAGMA application_id = {}", kApplicationId).c_str());
  migrate();
  execute("COMMIT");
}

void RecordingDatabase::check_format() const {
  const int64_t version = format_version();
  if (select_int("PRAGMA application_id") != kApplicationId || version < 1) throw not_a_recording(path_);
  if (version > kFormatVersion)
    throw Failure(
        "the recording {} has format version {}, but this pg_fastps reads up to version {}: use a newer "
        "pg_fastps",
        path_, version, kFormatVersion);
}

void RecordingDatabase::check_integrity() const {
  Query quick_check = query("PRAGMA quick_check(1)");  // stops at the first error
  if (quick_check.next_row() && quick_check.read_text_column() != "ok")
    throw Failure("the recording {} is damaged", path_);
}

// ---- Operations on the whole file ----

int64_t RecordingDatabase::format_version() const { return select_int("PRAGMA user_version").value_or(0); }

void RecordingDatabase::migrate() const {
  for (int64_t version = format_version(); version < kFormatVersion; ++version) {
    execute(kSchemaSteps[version]);
    execute(fmt::format("PRAGMA user_version = {}", version + 1).c_str());
  }
}

void RecordingDatabase::enable_wal() const {
  // SQLite checkpoints after every commit, so that a copy of the main file alone is nearly up to date.
  execute(
      "PRAGMA journal_mode = wal;"
      "PRAGMA synchronous = normal;"
      "PRAGMA wal_autocheckpoint = 1;"
      "PRAGMA journal_size_limit = 1048576");
}

void RecordingDatabase::checkpoint_and_leave_wal() const {
  sqlite3_busy_timeout(connection_.get(), /*ms=*/0);
  // Errors are ignored, because this runs in a destructor, and there may be no transaction to roll back.
  for (const char* sql : {"ROLLBACK", "PRAGMA wal_checkpoint(truncate)", "PRAGMA journal_mode = delete"})
    sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr);
}

// ---- Statements ----

void RecordingDatabase::check_status(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  if (status == SQLITE_NOTADB) throw not_a_recording(path_);
  if (status == SQLITE_CORRUPT) throw Failure("the recording {} is damaged", path_);

  // Our SQL is valid, so a generic error means that something like a table or a column is missing.
  if (status == SQLITE_ERROR)
    throw Failure("the recording {} is damaged: {}", path_, sqlite3_errmsg(connection_.get()));

  // For a failed system call, the operating system's message is more specific than SQLite's.
  if (status == SQLITE_CANTOPEN || status == SQLITE_IOERR) {
    const int os_error = sqlite3_system_errno(connection_.get());
    if (os_error != 0)
      throw Failure("cannot use the recording {}: {}", path_, std::system_category().message(os_error));
  }
  throw Failure("cannot use the recording {}: {}", path_, sqlite3_errmsg(connection_.get()));
}

RecordingDatabase::Query RecordingDatabase::query(const char* sql) const {
  constexpr int kUpToTerminator = -1;
  sqlite3_stmt* statement = nullptr;
  check_status(sqlite3_prepare_v2(connection_.get(), sql, kUpToTerminator, &statement, nullptr));
  return {*this, statement};
}

void RecordingDatabase::execute(const char* sql) const {
  check_status(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

RecordingDatabase::Query::Query(const RecordingDatabase& database, sqlite3_stmt* statement)
    : database_(&database), statement_(statement, sqlite3_finalize) {}

void RecordingDatabase::Query::reset() {
  sqlite3_reset(statement_.get());
  bound_parameters_ = 0;
}

void RecordingDatabase::Query::bind(int parameter_number, std::optional<int64_t> value) {
  if (value)
    database_->check_status(sqlite3_bind_int64(statement_.get(), parameter_number, *value));
  else
    database_->check_status(sqlite3_bind_null(statement_.get(), parameter_number));
}

void RecordingDatabase::Query::bind(int parameter_number, std::string_view value) {
  const char* text_or_null = value.empty() ? nullptr : value.data();
  database_->check_status(sqlite3_bind_text(statement_.get(), parameter_number, text_or_null,
                                            static_cast<int>(value.size()), SQLITE_TRANSIENT));
}

void RecordingDatabase::Query::bind(int parameter_number, Bytes value) {
  database_->check_status(sqlite3_bind_blob(statement_.get(), parameter_number, value.bytes.data(),
                                            static_cast<int>(value.bytes.size()), SQLITE_TRANSIENT));
}

bool RecordingDatabase::Query::next_row() {
  next_column_ = 0;
  const int status = sqlite3_step(statement_.get());
  database_->check_status(status);
  return status == SQLITE_ROW;
}

void RecordingDatabase::Query::run() {
  while (next_row()) {
  }
}

bool RecordingDatabase::Query::is_next_column_null() const {
  return sqlite3_column_type(statement_.get(), next_column_) == SQLITE_NULL;
}

int64_t RecordingDatabase::Query::read_int_column() {
  return sqlite3_column_int64(statement_.get(), next_column_++);
}

std::string RecordingDatabase::Query::read_text_column() {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), next_column_++));
  return text != nullptr ? text : "";
}

std::string RecordingDatabase::Query::read_blob_column() {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), next_column_));
  const size_t size = sqlite3_column_bytes(statement_.get(), next_column_);
  ++next_column_;
  return bytes != nullptr ? std::string(bytes, size) : "";
}

// ---- The lock file ----
//
// The file exists only while it is locked, or after the process that locked it was killed.

RecordingLock::RecordingLock(const std::string& recording_path) : path_(real_path(recording_path) + "-lock") {
  if (is_special_file(recording_path)) throw not_a_recording(recording_path);

  std::optional<platform::FileInfo> locked_file;
  if (platform::lock_file(path_.c_str())) locked_file = platform::stat_file(path_.c_str());
  if (!locked_file) {
    if (errno == EWOULDBLOCK) throw Failure("another pg_fastps is recording to {}", recording_path);
    throw Failure("cannot change {}: cannot lock {}: {}", recording_path, path_, strerror(errno));
  }
  locked_file_ = *locked_file;
}

RecordingLock::~RecordingLock() {
  // If our lock file has been removed, a file with the same name belongs to another recorder and must stay.
  const std::optional<platform::FileInfo> current_file = platform::stat_file(path_.c_str());
  if (current_file && current_file->is_same_file(locked_file_)) std::remove(path_.c_str());
}

}  // namespace fastpaths
