// Defines the table in shared memory in which processes count the errors that they report. Each second, the
// collector (our sampling background worker) copies the increases to the activity history. So the table only
// needs room for the kinds of error of one second.
#pragma once

#include "board/series_records.h"
#include "lockfree/sum_table.h"

namespace fastpaths {

struct ErrorKey {
  uint32_t userid;  // zero for a client that has not logged in
  uint32_t datid;
  uint64_t query_id_or_hash;  // zero if the statement is not known
  uint16_t has_query_id;
  uint16_t is_complete;  // zero if the application name has been left out, and perhaps more
  uint32_t kind;         // an ErrorKind
  FixedText<8> sqlstate;
  FixedText<160> message;  // the untranslated format string, which has no user data
  Name datname;
  Name usename;
  Name application_name;
};

// The values are indexed by ErrorValue. A statistics reset does not affect this table.
using ErrorTable = SumTable<ErrorKey, /*sums=*/1, /*maxima=*/1>;
constexpr uint32_t kMaxErrorKeys = 192;

}  // namespace fastpaths
