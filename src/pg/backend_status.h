// Reads one backend's query text from its PgBackendStatus, the struct behind pg_stat_activity.
//
// We do not use pgstat_read_current_status(), because it copies the status of every backend, and spins for as
// long as a backend is stopped in the middle of an update.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

class BackendStatusReader {
 public:
  struct Statement {
    std::string_view text;  // the query string, which may have been cut within a multibyte character
    int change_count;       // st_changecount at the time of the copy
    Timestamp start;        // pg_stat_activity.query_start
  };

  // Looks up the server's array of PgBackendStatus by its name, which takes ShmemIndexLock. The other methods
  // take no lock.
  BackendStatusReader();

  // Returns st_changecount, which changes with each update of the backend's status. Returns nothing if the
  // PGPROC does not belong to a backend with this pid.
  std::optional<int> change_count(uint32_t proc_number, int32_t pid) const;

  // Copies up to `size` bytes of the query string to `buffer`. Returns nothing if the backend is gone, or if
  // it was updating its status during each of several attempts.
  std::optional<Statement> read(uint32_t proc_number, int32_t pid, char* buffer, size_t size) const;

 private:
  volatile PgBackendStatus* find_status(uint32_t proc_number, int32_t pid) const;

  PgBackendStatus* status_array_ = nullptr;
};

}  // namespace fastpaths
