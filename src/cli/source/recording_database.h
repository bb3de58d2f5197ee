// Gives access to a recording, which is the SQLite file in which pg_fastps --record stores a server's
// activity history. Every SQLite error is thrown as a Failure whose message names the file.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "board/history_records.h"
#include "platform/platform.h"

struct sqlite3;
struct sqlite3_stmt;

namespace fastpaths {

// The Timestamp of 1970-01-01 UTC. The times in a recording count from then.
constexpr int64_t kUnixEpoch = -946'684'800'000'000;

// Returns an absolute path without symbolic links. The file need not exist. A recording's -wal, -shm and
// -lock files are named after this path.
std::string real_path(const std::string& path);

// Stores a statement's text. An existing text is replaced, because an older version may have stored it with
// its constants.
constexpr const char* kUpsertQuerySql =
    "INSERT INTO queries VALUES (?1, ?2, ?3, ?4) "
    "ON CONFLICT (userid, datid, query_key) DO UPDATE SET query = ?4 WHERE query <> ?4";

class RecordingDatabase {
 public:
  static constexpr int64_t kFormatVersion = 3;

  enum Mode {
    kRead,    // read-only; no -wal or -shm file is created
    kRecord,  // read-write; if the file is empty, the tables are created
    kModify,  // read-write; the file must already be a recording
  };

  // Throws, and leaves the file unchanged, if it is not a recording or has a newer format than
  // kFormatVersion.
  RecordingDatabase(std::string path, Mode mode);

  int64_t format_version() const;

  // Upgrades the file to kFormatVersion. The caller must have begun a transaction.
  void migrate() const;

  // A prepared statement, and the position in its result.
  class Query {
   public:
    // Resets the statement and binds its parameters. An empty string and nullopt are bound as NULL.
    template <class... Values>
    Query& with_parameters(const Values&... values) {
      reset();
      (add_parameter(values), ...);  // calls add_parameter() for each value, in order
      return *this;
    }

    // Binds the parameter after those that have been bound since with_parameters().
    template <class Value>
    void add_parameter(const Value& value) {
      ++bound_parameters_;
      bind(bound_parameters_, value);
    }

    // Advances to the next row. Returns false if there is none.
    bool next_row();

    // Executes the statement to its end, and discards any rows.
    void run();

    // Each call returns one column of the current row, and advances to the next column. NULL is returned as
    // zero or as "".
    int64_t read_int_column();
    std::string read_text_column();
    std::string read_blob_column();

   private:
    friend RecordingDatabase;
    Query(const RecordingDatabase& database, sqlite3_stmt* statement);
    void reset();
    void bind(int parameter_number, std::optional<int64_t> value);
    void bind(int parameter_number, std::string_view value);
    void bind(int parameter_number, Bytes value);
    bool is_next_column_null() const;

    const RecordingDatabase* database_;
    std::shared_ptr<sqlite3_stmt> statement_;
    int next_column_ = 0;
    int bound_parameters_ = 0;
  };

  // Prepares one statement. It is not executed until Query::next_row() or Query::run() is called.
  Query query(const char* sql) const;

  // Executes one or more statements that have no parameters.
  void execute(const char* sql) const;

  // Returns the first column of the first row, or nullopt if there is no row or the value is NULL.
  template <class... Values>
  std::optional<int64_t> select_int(const char* sql, const Values&... values) const {
    Query select = query(sql);
    select.with_parameters(values...);
    if (!select.next_row() || select.is_next_column_null()) return std::nullopt;
    return select.read_int_column();
  }

  // Switches to a write-ahead log, so that readers and the writer do not wait for each other.
  void enable_wal() const;

  // Rolls back any open transaction and switches the write-ahead log off, so that the recording is a single
  // file again. If another process has the file open, the log stays on. This function neither waits nor
  // throws.
  void checkpoint_and_leave_wal() const;

  const std::string& path() const { return path_; }

 private:
  // Throws if an SQLite result code is an error.
  void check_status(int status) const;

  void open_connection(Mode mode);
  void create_schema() const;
  void check_format() const;
  void check_integrity() const;

  std::string path_;
  std::shared_ptr<sqlite3> connection_;
};

// Keeps two programs from changing one recording at the same time.
//
// The lock is on a file beside the recording. On NFS, SMB and the BSDs, a lock on the recording itself would
// conflict with the locks that SQLite takes on it.
class RecordingLock {
 public:
  // Throws if another process has the lock.
  explicit RecordingLock(const std::string& recording_path);
  RecordingLock(const RecordingLock&) = delete;
  RecordingLock& operator=(const RecordingLock&) = delete;
  ~RecordingLock();

  // The path of the lock file.
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  platform::FileInfo locked_file_{};
};

}  // namespace fastpaths
