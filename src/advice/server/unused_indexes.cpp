// Decides which indexes of a table are unused. docs/locks.md lists the conditions.
//
// A scan count of zero proves nothing if the index is young, or if the statistics were lost recently. The
// server records neither when an index was created nor when a crash discarded the statistics. So the
// collector (our background worker) regularly records an "xid timestamp" on the board (our shared memory
// segment): the time, and the oldest transaction id that was still running. An xid timestamp proves that
// scans have been counted since that time, and it shows which catalog rows are older than that time.
#include "advice/server/unused_indexes.h"

#include "extension/core/globals.h"
#include "extension/core/settings.h"
#include "extension/core/task.h"
#include "pg/catalog.h"

namespace fastpaths {
namespace {

int64_t unused_index_age_micros() { return settings.unused_index_age * kMicrosPerSecond; }

// ---- Scan counts ----

// Returns an object's statistics in shared memory, or null if it has none. The pgstat_fetch functions are not
// used, because they keep a snapshot for the whole transaction, which may be from before a reset.
template <class SharedStats>
const volatile SharedStats* live_statistics(PgStat_Kind kind, Oid object) {
  const PgStat_EntryRef* entry = pgstat_get_entry_ref(kind, MyDatabaseId, object, /*create=*/false, nullptr);
  return entry != nullptr ? reinterpret_cast<const SharedStats*>(entry->shared_stats) : nullptr;
}

// Returns pg_stat_database.stats_reset, or zero. Resetting a single table or index also sets that time.
Timestamp last_statistics_reset() {
  const auto* database = live_statistics<PgStatShared_Database>(PGSTAT_KIND_DATABASE, InvalidOid);
  return database != nullptr ? database->stats.stat_reset_timestamp : 0;
}

// Returns the last time at which a session had track_counts off, or zero. While a connected session has
// track_counts off, the board says "infinity", and the result is the current time.
Timestamp last_time_without_track_counts() {
  Timestamp latest = 0;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    latest = std::max(latest, board.backend_entry(proc_number).track_counts_off_until.get());
  return std::min<Timestamp>(latest, GetCurrentTimestamp());
}

bool was_index_scanned(Oid index) {
  // A backend reports its scans to the server's statistics only between transactions. So first check the
  // board. When a plan overflows the fast-path slots, the indexes that it scans are recorded there at once.
  if (board.relations(board.epoch()).main_table().find({MyDatabaseId, index, kScannedIndex})) return true;
  const auto* relation = live_statistics<PgStatShared_Relation>(PGSTAT_KIND_RELATION, index);
  return relation != nullptr && relation->stats.numscans > 0;
}

// ---- The catalogs ----

// Whether the transaction that wrote a catalog row had ended by the time of `cutoff`. This works for a frozen
// row too, because freezing leaves the raw xmin unchanged.
bool is_row_older_than(const XidTimestamp& cutoff, HeapTuple row) {
  const TransactionId xmin = HeapTupleHeaderGetRawXmin(row->t_data);
  return !TransactionIdIsNormal(xmin) ||
         cutoff.had_transaction_ended(xmin, ReadNextFullTransactionId().value);
}

bool is_database_older_than(const XidTimestamp& cutoff) {
  bool is_older = false;
  for_each_catalog_row(DatabaseRelationId, DatabaseOidIndexId, Anum_pg_database_oid, MyDatabaseId,
                       [&](HeapTuple row) { is_older = is_row_older_than(cutoff, row); });
  return is_older;
}

// Returns the referencing columns of all foreign keys of a table.
Bitmapset* foreign_key_columns(Oid table) {
  Bitmapset* columns = nullptr;
  const auto add_columns = [&](HeapTuple row) {
    if (fields_of<FormData_pg_constraint>(row).contype != CONSTRAINT_FOREIGN) return;
    std::array<AttrNumber, INDEX_MAX_KEYS> referencing{};
    std::array<AttrNumber, INDEX_MAX_KEYS> referenced{};
    int count = 0;
    // The null arguments are optional outputs that are not needed here, such as the equality operators.
    DeconstructFkConstraintRow(row, &count, referencing.data(), referenced.data(), nullptr, nullptr, nullptr,
                               nullptr, nullptr);
    for (int i = 0; i < count; ++i) columns = bms_add_member(columns, referencing[i]);
  };
  for_each_catalog_row(ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid,
                       table, add_columns);
  return columns;
}

// Checks whether indexes have existed since `cutoff` without being used.
class UnusedIndexChecker {
 public:
  explicit UnusedIndexChecker(const XidTimestamp& cutoff) : cutoff_(cutoff) {}

  // A partitioned index is unused only if the indexes on all its partitions are unused too.
  bool is_unused(Oid index) {
    for (const Oid member : relation_and_descendants(index)) {
      bool is_candidate = false;
      for_each_catalog_row(
          IndexRelationId, IndexRelidIndexId, Anum_pg_index_indexrelid, member, [&](HeapTuple row) {
            is_candidate = is_row_older_than(cutoff_, row) && !may_be_needed_without_scans(row);
          });
      if (!is_candidate || was_index_scanned(member)) return false;
    }
    return true;
  }

 private:
  // `row` is from pg_index.
  bool may_be_needed_without_scans(HeapTuple row) {
    const auto& index = fields_of<FormData_pg_index>(row);
    if (index.indisunique || index.indisexclusion || index.indisclustered) return true;

    // An invalid index could not have been scanned, so its scan count says nothing.
    if (!index.indisvalid) return true;

    // A foreign key's check can use a partial index on any columns, if the check implies the index's
    // predicate. An example is an index WHERE customer_id IS NOT NULL.
    const bool is_partial = !heap_attisnull(row, Anum_pg_index_indpred, nullptr);
    if (is_partial) return true;

    // A foreign key needs its index whenever a referenced row is deleted, which may be rare. Dropping an
    // index on an expression also drops the planner's statistics for the expression.
    const Bitmapset* referencing_columns =
        foreign_key_columns_.get_or_compute(index.indrelid, foreign_key_columns);
    return std::any_of(index.indkey.values, index.indkey.values + index.indnkeyatts, [&](int16 column) {
      const bool is_expression = column <= 0;
      return is_expression || bms_is_member(column, referencing_columns);
    });
  }

  XidTimestamp cutoff_;
  OidMap<Bitmapset*> foreign_key_columns_;  // by table
};

// Returns the indexes in the order of their OIDs.
Vector<Oid> indexes_unused_since(const XidTimestamp& cutoff, Oid table) {
  Vector<Oid> unused;

  // The indexes of an inheritance parent are never scanned, but are often the template for the indexes of its
  // children.
  const bool is_inheritance_parent =
      get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE && relation_and_descendants(table).size() > 1;
  if (is_inheritance_parent) return unused;

  // A young database has the old catalog rows of its template, but none of the template's scan counts.
  if (!is_database_older_than(cutoff)) return unused;

  UnusedIndexChecker checker(cutoff);
  for_each_index(table, [&](HeapTuple row) {
    const Oid index = fields_of<FormData_pg_index>(row).indexrelid;
    if (checker.is_unused(index)) unused.push_back(index);
  });
  unused.sort(std::less<>());
  return unused;
}

// Returns a text such as "a_idx, b_idx and 3 more".
const char* list_index_names(const Vector<Oid>& indexes) {
  constexpr size_t kMaxNames = 50;
  StringInfoData list;
  initStringInfo(&list);
  size_t name_count = 0;
  for (const Oid index : indexes) {
    if (name_count == kMaxNames) break;
    const char* name = relation_name(index);
    if (name == nullptr) continue;
    appendStringInfo(&list, "%s%s", name_count == 0 ? "" : ", ", name);
    ++name_count;
  }
  if (name_count < indexes.size()) appendStringInfo(&list, " and %zu more", indexes.size() - name_count);
  return list.data;
}

// ---- The collector's task ----

void record_xid_timestamp(CollectorCycle& /*cycle*/) {
  Seqlock<XidTimestamps>& shared_timestamps = board.global_state().xid_timestamps;
  XidTimestamps timestamps = shared_timestamps.get();

  // The period in which scans are known to have been counted starts again after a promotion, or after
  // track_counts has been turned back on.
  if (RecoveryInProgress() || !pgstat_track_counts) {
    const bool has_timestamps = timestamps.front().taken_at != 0;
    if (has_timestamps) shared_timestamps.store({});
    return;
  }
  if (!timestamps.is_due(monotonic_now(), unused_index_age_micros())) return;

  // The oldest xid is extended to 64 bits, by subtracting its distance from the next xid.
  const TransactionId oldest_xid = oldest_active_transaction();
  const uint64_t next_full_xid = ReadNextFullTransactionId().value;
  const uint64_t oldest_full_xid = next_full_xid - static_cast<uint32_t>(next_full_xid - oldest_xid);
  timestamps.add({GetCurrentTimestamp(), monotonic_now(), oldest_full_xid});
  shared_timestamps.store(timestamps);
}

}  // namespace

IndexUsage find_index_usage(Oid table) {
  IndexUsage usage{};
  usage.is_standby = RecoveryInProgress();
  if (usage.is_standby) return usage;

  const int64_t required_age = unused_index_age_micros();
  const int64_t monotonic_time = monotonic_now();
  const XidTimestamp cutoff =
      board.global_state().xid_timestamps.get().newest_old_enough(monotonic_time, required_age);
  if (cutoff.taken_at == 0 || !pgstat_track_counts) return usage;

  const bool is_cutoff_old_enough = monotonic_time - cutoff.monotonic_time >= required_age;
  Vector<Oid> unused;
  if (is_cutoff_old_enough) unused = indexes_unused_since(cutoff, table);

  // The time of the last reset must be read after the scan counts. Otherwise a reset between the two reads
  // would zero the counts unnoticed.
  const Timestamp counted_since =
      std::max({cutoff.taken_at, last_statistics_reset(), last_time_without_track_counts()});
  const bool has_counted_long_enough =
      is_cutoff_old_enough && GetCurrentTimestamp() - counted_since >= required_age;

  usage.counted_since = pstrdup(timestamptz_to_str(counted_since));
  usage.is_partitioned = get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE;
  if (!has_counted_long_enough) {
    usage.required_age_if_unmet =
        GetConfigOptionByName("pg_fastpaths.unused_index_age", nullptr, /*missing_ok=*/false);
  } else if (!unused.empty()) {
    usage.unused_indexes = list_index_names(unused);
  }
  return usage;
}

using namespace std::chrono_literals;
extern const Task kXidTimestampTask{"record an xid timestamp", /*period=*/1s, /*budget=*/10ms,
                                    record_xid_timestamp};

}  // namespace fastpaths
