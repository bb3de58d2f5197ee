// The board's sums of lock requests: by database, by query and by relation.
#pragma once

#include "board/fixed_text.h"
#include "lockfree/striped_table.h"

namespace fastpaths {

// ---- By database: the counters of backends that have gone. The key is the database's OID. ----

using DatabaseTable = SumTable<uint64_t, 3, 0>;  // kFastpath, kOverflows, kStrongConflicts
constexpr uint32_t kMaxDatabases = 8192;

// ---- By relation ----

enum RelationFact : uint64_t {
  kOverflowed,
  kScanned,  // without a count: a plan that overflowed scans this index
};

struct RelationKey {
  uint32_t datid;
  uint32_t relid;
  uint64_t fact;
};

enum RelationValue : size_t { kRelationOverflows };
using RelationTable = StripedTable<SumTable<RelationKey, 1, 0>, 1024>;

// ---- By query ----

struct QueryKey {
  uint32_t datid;
  uint32_t userid;
  uint64_t query_id;
  uint64_t text_hash;  // stands in where there is no query id
};

enum QueryValue : size_t {
  kOverflowedCalls,
  kPlanOverflows,
  kExecOverflows,
  kPeakLocks,
  kLastOverflow,
  kLastUsed
};
using QueryTable = StripedTable<SumTable<QueryKey, 3, 3>, 60>;

// Kept beside the query's cell in the main table. The key tells whether it is the present occupant's.
struct QueryText {
  QueryKey key;
  uint32_t session_user;  // the role that had logged in, which need not be the key's
  uint16_t encoding;
  uint16_t has_constants;  // it was stored while pg_fastpaths.keep_constants was on
  FixedText<1024> text;
};

struct QueryTextCell {
  AtomicValue<uint64_t> stamp;  // spares writers a look at the text
  Seqlock<QueryText> text;
};

}  // namespace fastpaths
