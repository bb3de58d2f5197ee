// The board's sums of lock requests: by database, by query and by relation.
#pragma once

#include "board/fixed_text.h"
#include "lockfree/striped_table.h"

namespace fastpaths {

// ---- By database: the counters of backends that have gone. The key is the database's OID. ----

using DatabaseTable = SumTable<uint64_t, 3, 0>;  // kFastpath, kOverflows, kStrongConflicts
constexpr uint32_t kMaxDatabases = 8192;

// ---- By relation ----

// Why no slot was free, as far as the statement could tell.
enum Cause : uint8_t {
  kManyTables,
  kManyWrites,
  kCrowdedGroup,       // other groups had free slots
  kEarlierStatements,  // alone, the statement would have fitted
  kStaleCount,         // the server counted slots as used whose locks had been moved out
  kPlannerOnly,        // locked by planning, and not an index that the plan uses
  kFanOut,             // in making or locking a plan that is mostly partitions
  kCauses,
  // In the table of trees, what kind of plan that was.
  kUnprunedPlan = kCauses,
  kGenericPlan,
  // Without a count: a plan that overflowed scans this index. The server's own statistics may not tell yet.
  kScanned,
};

struct RelationKey {
  uint32_t datid;
  uint32_t relid;
  uint64_t cause;
};

enum RelationValue : size_t { kRelationOverflows, kPeakPartitions };
using RelationTable = StripedTable<SumTable<RelationKey, 1, 1>, 1024>;

// The overflows of plans that fanned out, by the top of the partition tree and not by the relation refused.
using TreeTable = StripedTable<SumTable<RelationKey, 1, 1>, 64>;
constexpr uint32_t kMaxTrees = 4096;

// ---- By query ----

struct QueryKey {
  uint32_t datid;
  uint32_t userid;
  uint64_t query_id;
  uint64_t text_hash;  // stands in where there is no query id
};

enum QueryValue : size_t { kOverflowedCalls, kPlanOverflows, kExecOverflows, kPeakLocks, kLastOverflow };
using QueryTable = StripedTable<SumTable<QueryKey, 3, 2>, 60>;

// Kept beside the query's cell in the main table. The key tells whether it is the present occupant's.
struct QueryText {
  QueryKey key;
  uint32_t sender;  // the role that had logged in, which need not be the key's
  uint32_t encoding;
  FixedText<1024> text;
};

struct QueryTextCell {
  Gauge<uint64_t> stamp;  // spares writers a look at the text
  Seqlock<QueryText> text;
};

}  // namespace fastpaths
