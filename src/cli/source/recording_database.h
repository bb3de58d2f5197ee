// An SQLite file that is a recording. Every fault is a Failure that names the file.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "platform/platform.h"

struct sqlite3;
struct sqlite3_stmt;

namespace fastpaths {

// What the recording's times count from, in microseconds of a Timestamp.
constexpr int64_t kUnixEpoch = -946'684'800'000'000;

// Absolute, and without symbolic links. SQLite names the files beside a recording after this.
std::string real_path(const std::string& path);

class RecordingDatabase {
 public:
  static constexpr int64_t kFormatVersion = 2;

  // One to record to may be empty, and then gets the schema. Any other file that is no recording of a version
  // that we know is refused, and left as it is. Reading makes no file beside it.
  enum Mode { kRead, kRecord, kModify };
  RecordingDatabase(std::string path, Mode mode);

  int64_t format_version() const;

  // Brings the file to the newest format. Call it within a transaction.
  void migrate() const;

  class Query {
   public:
    // Starts it afresh with these parameters. An empty text is NULL.
    template <class... Values>
    Query& with_parameters(const Values&... values) {
      reset();
      [[maybe_unused]] int index = 0;
      (bind(++index, values), ...);
      return *this;
    }

    // False when there is no further row.
    bool next();
    void run() {
      while (next()) {
      }
    }

    // Each takes the row's next column.
    int64_t next_int();
    std::string next_text();
    bool is_null() const;

   private:
    friend RecordingDatabase;
    Query(const RecordingDatabase& database, sqlite3_stmt* statement);
    void reset();
    void bind(int index, std::optional<int64_t> value);
    void bind(int index, std::string_view value);

    const RecordingDatabase* database_;
    std::shared_ptr<sqlite3_stmt> statement_;
    int column_ = 0;
  };

  Query query(const char* sql) const;
  void execute(const char* sql) const;

  // The first column of the first row.
  template <class... Values>
  std::optional<int64_t> select_int(const char* sql, const Values&... values) const {
    Query one = query(sql);
    return one.with_parameters(values...).next() && !one.is_null() ? std::optional(one.next_int())
                                                                   : std::nullopt;
  }

  // Switches to a write-ahead log, so that readers and the writer do not wait for each other.
  void enable_wal() const;

  // Leaves a single file, if nobody else has it open.
  void checkpoint_and_leave_wal() const;

  const std::string& path() const { return path_; }

 private:
  void check(int status) const;
  void check_format(Mode mode) const;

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
  explicit RecordingLock(const std::string& recording);
  RecordingLock(const RecordingLock&) = delete;
  RecordingLock& operator=(const RecordingLock&) = delete;
  ~RecordingLock();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  platform::FileInfo file_{};
};

}  // namespace fastpaths
