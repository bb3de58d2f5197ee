// See unused_indexes.h.
#include "advice/server/unused_indexes.h"

#include "extension/core/globals.h"
#include "extension/core/settings.h"
#include "extension/core/task.h"
#include "pg/catalog.h"

namespace fastpaths {
namespace {

int64_t required_age() { return settings.unused_index_age * kMicrosPerSecond; }

// The server's own readers keep a snapshot for the transaction, which may be from before a reset. Null if
// nothing has been counted.
template <class SharedStats>
const volatile SharedStats* live_statistics(PgStat_Kind kind, Oid object) {
  const PgStat_EntryRef* entry = pgstat_get_entry_ref(kind, MyDatabaseId, object, false, nullptr);
  return entry != nullptr ? reinterpret_cast<const SharedStats*>(entry->shared_stats) : nullptr;
}

// A reset of any one table or index sets this too.
Timestamp last_reset() {
  const auto* database = live_statistics<PgStatShared_Database>(PGSTAT_KIND_DATABASE, InvalidOid);
  return database != nullptr ? database->stats.stat_reset_timestamp : 0;
}

// The end of the last session that ran with track_counts off.
Timestamp last_uncounted() {
  Timestamp last = 0;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    last = std::max(last, board.backend_entry(proc_number).uncounted_until.get());
  return std::min<Timestamp>(last, GetCurrentTimestamp());
}

bool was_scanned(Oid index) {
  // A backend reports its scans only between transactions.
  if (board.relations(board.epoch()).main().find({MyDatabaseId, index, kScanned})) return true;
  const auto* relation = live_statistics<PgStatShared_Relation>(PGSTAT_KIND_RELATION, index);
  return relation != nullptr && relation->stats.numscans > 0;
}

bool is_older_than(const XidTimestamp& mark, HeapTuple row) {
  const TransactionId writer = HeapTupleHeaderGetRawXmin(row->t_data);
  return !TransactionIdIsNormal(writer) || mark.follows(writer, ReadNextFullTransactionId().value);
}

// A new database has its template's old indexes, and none of their counts.
bool database_is_older_than(const XidTimestamp& mark) {
  bool is_older = false;
  for_each_row(DatabaseRelationId, DatabaseOidIndexId, Anum_pg_database_oid, MyDatabaseId,
               [&](HeapTuple row) { is_older = is_older_than(mark, row); });
  return is_older;
}

Bitmapset* foreign_key_columns(Oid table) {
  Bitmapset* columns = nullptr;
  for_each_row(ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid, table,
               [&](HeapTuple row) {
                 if (fields_of<FormData_pg_constraint>(row).contype != CONSTRAINT_FOREIGN) return;
                 std::array<AttrNumber, INDEX_MAX_KEYS> own{};
                 std::array<AttrNumber, INDEX_MAX_KEYS> referenced{};
                 int count = 0;
                 DeconstructFkConstraintRow(row, &count, own.data(), referenced.data(), nullptr, nullptr,
                                            nullptr, nullptr, nullptr);
                 for (int i = 0; i < count; ++i) columns = bms_add_member(columns, own[i]);
               });
  return columns;
}

class Examiner {
 public:
  explicit Examiner(const XidTimestamp& mark) : mark_(mark) {}

  // A partitioned index is scanned, and leaned on, through its partitions.
  bool is_unused(Oid index) {
    const Vector<Oid> family = with_descendants(index);
    return std::all_of(family.begin(), family.end(), [&](Oid member) {
      bool unused = false;
      for_each_row(IndexRelationId, IndexRelidIndexId, Anum_pg_index_indexrelid, member,
                   [&](HeapTuple row) { unused = is_older_than(mark_, row) && !is_leaned_on(row); });
      return unused && !was_scanned(member);
    });
  }

 private:
  bool is_leaned_on(HeapTuple row) {
    const auto& index = fields_of<FormData_pg_index>(row);
    // Whatever its columns, a partial index serves a foreign key whose check implies its condition.
    if (!heap_attisnull(row, Anum_pg_index_indpred, nullptr)) return true;
    // One that is not valid could not have been scanned.
    if (index.indisunique || index.indisexclusion || index.indisclustered || !index.indisvalid) return true;
    const Bitmapset* keys = foreign_keys_.remember(index.indrelid, foreign_key_columns);
    // Column 0 is an expression, whose statistics the planner would lose with the index.
    return std::any_of(index.indkey.values, index.indkey.values + index.indnkeyatts,
                       [&](int16 column) { return column <= 0 || bms_is_member(column, keys); });
  }

  XidTimestamp mark_;
  OidMap<Bitmapset*> foreign_keys_;
};

Vector<Oid> unused_since(const XidTimestamp& mark, Oid table) {
  Vector<Oid> indexes;
  // The indexes of a parent by inheritance are never scanned, and are often the model for its children's.
  const bool is_parent =
      get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE && with_descendants(table).size() > 1;
  if (is_parent || !database_is_older_than(mark)) return indexes;
  Examiner examiner(mark);
  for_each_index(table, [&](HeapTuple row) {
    if (const Oid index = fields_of<FormData_pg_index>(row).indexrelid; examiner.is_unused(index))
      indexes.push_back(index);
  });
  indexes.sort(std::less<>());
  return indexes;
}

}  // namespace

UnusedIndexes find_unused_indexes(Oid table) {
  const int64_t steady = monotonic_now();
  const XidTimestamp mark = board.shared().xid_timestamps.get().nearest(steady, required_age());
  if (mark.at == 0 || !pgstat_track_counts) return {};
  const bool is_old = steady - mark.steady >= required_age();
  const Vector<Oid> indexes = is_old ? unused_since(mark, table) : Vector<Oid>();
  // Only now, so that a reset that zeroed a count before we read it is seen.
  const Timestamp since = std::max({mark.at, last_reset(), last_uncounted()});
  if (!is_old || GetCurrentTimestamp() - since < required_age()) return {since, false, {}};
  return {since, true, indexes};
}

// Sets the marks by which the advice dates an index's count of scans.

namespace {

void record_xid_timestamp(CollectorCycle& /*round*/) {
  Seqlock<XidTimestamps>& shared = board.shared().xid_timestamps;
  XidTimestamps xid_timestamps = shared.get();
  if (RecoveryInProgress() || !pgstat_track_counts) {
    if (xid_timestamps.front().at != 0) shared.store({});
  } else if (xid_timestamps.is_due(monotonic_now(), settings.unused_index_age * kMicrosPerSecond)) {
    const TransactionId oldest = oldest_active_transaction();
    const uint64_t next = ReadNextFullTransactionId().value;
    xid_timestamps.add({GetCurrentTimestamp(), monotonic_now(), next - static_cast<uint32_t>(next - oldest)});
    shared.store(xid_timestamps);
  }
}

}  // namespace

using namespace std::chrono_literals;
extern const Task kXidTimestampTask{"mark time", 1s, 10ms, record_xid_timestamp};

}  // namespace fastpaths
