// Reading a statement from the server's own activity records, without a lock and without waiting for their
// writer.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

class ActivityRecords {
 public:
  // Finds them by their name in shared memory. The server's own reader copies them all, and spins on a writer
  // that has been stopped.
  ActivityRecords();

  // Changes whenever the record of the process in this slot does. Empty if it has none.
  std::optional<int> change_count(uint32_t proc_number, int32_t pid) const;

  // Its statement, cut to `size` bytes without regard to characters, and the count that goes with it. Empty
  // if the record would not hold still.
  struct Statement {
    std::string_view text;
    int change_count;
    Timestamp start;
  };
  std::optional<Statement> read(uint32_t proc_number, int32_t pid, char* buffer, size_t size) const;

 private:
  volatile PgBackendStatus* record_of(uint32_t proc_number, int32_t pid) const;

  PgBackendStatus* records_ = nullptr;
};

}  // namespace fastpaths
