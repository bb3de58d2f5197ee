// Defines the keys and values of the tables in shared memory that sum up overflows by database, by relation
// and by query. An overflow is a weak relation lock request that found no free fast-path slot.
//
// Each table is a SumTable<Key, number of sums, number of maxima>, in which the sums come first among the
// values. A StripedTable adds small extra tables ("stripes"), so that backends do not compete for the cache
// lines of the most frequent keys.
#pragma once

#include "board/history_records.h"
#include "lockfree/striped_table.h"

namespace fastpaths {

// ---- By database ----

// The lock counters of the backends that have exited. The key is the database's OID, and the values are the
// first three Counters: kFastPathGrants, kOverflows and kStrongConflicts.
using DatabaseTable = SumTable<uint64_t, /*sums=*/3, /*maxima=*/0>;
constexpr uint32_t kMaxDatabases = 8192;

// ---- By relation ----

// What an entry in the table of relations records.
enum RelationEntryKind : uint64_t {
  kOverflowedRelation,  // the entry counts the overflows on this relation

  // A marker without a count, which keeps pg_fast_advice() from calling an index unused before the server's
  // own statistics show its scans. It is set for each index that a plan with overflows scans.
  kScannedIndex,
};

struct RelationKey {
  uint32_t datid;
  uint32_t relid;
  uint64_t kind;  // a RelationEntryKind
};

enum RelationValue : size_t { kRelationOverflows };

constexpr uint32_t kRelationsPerStripe = 512;
using RelationTable = StripedTable<SumTable<RelationKey, /*sums=*/1, /*maxima=*/0>, kRelationsPerStripe>;

// ---- By query ----

struct QueryKey {
  uint32_t datid;
  uint32_t userid;  // the current role when the statement started
  uint64_t query_id;
  uint64_t text_hash;  // identifies a statement that has no query id; otherwise zero
};

enum QueryValue : size_t {
  // These are sums.
  kOverflowedCalls,  // the executions that overflowed at least once
  kPlanOverflows,    // the overflows during parse analysis and planning
  kExecOverflows,    // all other overflows, including those from locking a cached plan

  // These are maxima.
  kPeakLocks,     // the most weak locks that the statement's transaction held
  kLastOverflow,  // the Timestamp of the latest overflow

  // The Timestamp of the latest overflow, or of the latest failure on a full lock table. The entry with the
  // oldest value is evicted first.
  kLastUsed,
};

constexpr uint32_t kQueriesPerStripe = 60;
using QueryTable = StripedTable<SumTable<QueryKey, /*sums=*/3, /*maxima=*/3>, kQueriesPerStripe>;

// The text of a statement in the QueryTable, the ErrorTable or the LimitTable.
struct QueryText {
  QueryKey key;  // a reader must check this, because the table's cell may have been reused for another query
  uint32_t session_user;   // the role that logged in and sent the text, which can differ from key.userid
  uint16_t encoding;       // a pg_enc
  uint16_t has_constants;  // the text was stored while pg_fastpaths.keep_constants was on
  Charset charset;         // the encoding, as iconv names it
  FixedText<1024> text;

  // Whether this is a text of that statement, sent by that role.
  bool belongs_to(const TextKey& statement) const {
    const uint64_t query_id_or_hash = key.query_id != 0 ? key.query_id : key.text_hash;
    return !text.empty() && session_user == statement.userid && key.datid == statement.datid &&
           query_id_or_hash == statement.query_id_or_hash;
  }
};

// There is one QueryTextCell for each cell of the QueryTable, not counting the stripes, and one for each
// cell of the ErrorTable and of the LimitTable.
struct QueryTextCell {
  // A hash that identifies what is stored in `text`, so that a backend can skip storing a text again without
  // reading it. Zero if there is no text.
  AtomicValue<uint64_t> fingerprint;
  Seqlock<QueryText> text;
};

}  // namespace fastpaths
