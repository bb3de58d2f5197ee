// The SQL functions behind the views pg_fast_locks_by_database, pg_fast_locks_by_query and
// pg_fast_locks_by_relation, which show where the fast-path slots have overflowed.
//
// The views read tables on the board (our shared memory segment). Each table has a "remainder", which sums up
// the entries that were evicted or found no room. The views show the remainder as a row whose key columns are
// NULL.
#include "board/statistics.h"
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "locks/server/transient_relations.h"
#include "pg/catalog.h"
#include "pg/encodings.h"

namespace fastpaths {
namespace {

void emit_database_row(Rows& rows, const DatabaseTable::Entry& entry) {
  const auto datid = static_cast<Oid>(entry.key);
  // An entry's values are the first three Counters: kFastPathGrants, kOverflows and kStrongConflicts.
  Counts counts{};
  std::copy(entry.values.begin(), entry.values.end(), counts.begin());

  rows.oid(datid).text(get_database_name(datid));
  // Nothing is counted if the lock tap, which observes the lock requests, has failed its self-test.
  rows.following_columns_null_unless(board.lock_tap_works()).lock_counters(counts);
  rows.emit();
}

// Unless `shows_details` is true, the query id and the time of the last overflow are NULL.
void emit_query_row(Rows& rows, const QueryKey& key, const QueryTable::Values& values, std::string_view text,
                    bool shows_details) {
  const uint64_t overflows = values[kPlanOverflows] + values[kExecOverflows];
  if (overflows == 0) return;

  rows.oid(key.datid).oid(key.userid);
  rows.query_id(shows_details ? key.query_id : 0).text(text);
  rows.bigint(values[kOverflowedCalls]);
  rows.bigint(overflows).bigint(values[kPlanOverflows]).bigint(values[kExecOverflows]);
  rows.bigint(values[kPeakLocks]);
  rows.following_columns_null_unless(shows_details).timestamp(static_cast<Timestamp>(values[kLastOverflow]));
  rows.emit();
}

// The right to read a text depends on the role that logged in and sent it. After SET ROLE, that is not the
// role in the entry's key.
void emit_query_entry(Rows& rows, const QueryTable::Entry& entry) {
  const QueryText stored = query_table_text(entry.key, entry.cell_index);
  const Oid text_owner = stored.text.empty() ? entry.key.userid : stored.session_user;
  if (may_read_statements_of(text_owner)) {
    const std::string_view text = to_database_encoding(stored.text.view(), static_cast<int>(stored.encoding));
    emit_query_row(rows, entry.key, entry.values, text, /*shows_details=*/true);
  } else {
    const bool shows_details = may_read_statements_of(entry.key.userid);
    emit_query_row(rows, entry.key, entry.values, "<insufficient privilege>", shows_details);
  }
}

void emit_relation_row(Rows& rows, RootFinder& root_finder, Oid datid, Oid relid, uint64_t overflows) {
  // For pg_fast_advice(), the table also has entries that mark an index as scanned. They have no overflows,
  // and are not shown.
  if (overflows == 0) return;

  const bool is_in_our_database = datid == MyDatabaseId;
  const char* name = is_in_our_database && OidIsValid(relid) ? relation_name(relid) : nullptr;
  // The relation has been dropped. Our hook does not see every drop, for example one that a standby replays.
  if (is_in_our_database && name == nullptr) make_relation_evictable(relid);
  const Oid root = name != nullptr ? root_finder.root_of(owning_table(relid)) : InvalidOid;

  rows.oid(datid);
  rows.oid(relid).text(name);
  rows.oid(root).text(OidIsValid(root) ? relation_name(root) : nullptr);
  rows.bigint(overflows);
  rows.emit();
}

// Lets other entries replace those of dropped databases. The entries of each database must be next to each
// other, as read_entries() returns them.
void make_dropped_databases_evictable(const Vector<RelationTable::Entry>& entries) {
  Vector<Oid> dropped;
  Oid previous_datid = InvalidOid;
  for (const RelationTable::Entry& entry : entries) {
    const Oid datid = entry.key.datid;
    if (datid != previous_datid && get_database_name(datid) == nullptr) dropped.push_back(datid);
    previous_datid = datid;
  }
  dropped.sort(std::less<>());
  make_databases_evictable({dropped.begin(), dropped.end()});
}

}  // namespace

SQL_FUNCTION(pg_fast_locks_by_database_v1) {
  Rows rows(fcinfo);
  // There can be an entry for each cell of the table, for each live backend, and for the remainder.
  auto* entries = allocate<DatabaseTable::Entry>(kMaxDatabases + board.sizes().backend_entries + 1);
  const std::optional<size_t> count = counts_by_database(board, entries);
  if (!count) {
    // Backends have been exiting too often for a consistent read, so the result is one row of NULLs.
    rows.following_columns_null_unless(false).oid(InvalidOid).text("").lock_counters({}).emit();
    return Rows::done();
  }
  for (size_t i = 0; i < *count; ++i) emit_database_row(rows, entries[i]);
  return Rows::done();
}

SQL_FUNCTION(pg_fast_locks_by_query_v1) {
  Rows rows(fcinfo);
  if (!board.lock_tap_works()) return Rows::done();
  const QueryTable table = board.queries(board.epoch());
  for (const QueryTable::Entry& entry : read_entries(table)) emit_query_entry(rows, entry);
  emit_query_row(rows, QueryKey{}, table.main_table().remainder(), /*text=*/"", /*shows_details=*/true);
  return Rows::done();
}

SQL_FUNCTION(pg_fast_locks_by_relation_v1) {
  Rows rows(fcinfo);
  if (!board.lock_tap_works()) return Rows::done();
  const RelationTable table = board.relations(board.epoch());
  const Vector<RelationTable::Entry> entries = read_entries(table);
  make_dropped_databases_evictable(entries);

  RootFinder root_finder;
  for (const RelationTable::Entry& entry : entries)
    emit_relation_row(rows, root_finder, entry.key.datid, entry.key.relid, entry.values[kRelationOverflows]);
  emit_relation_row(rows, root_finder, InvalidOid, InvalidOid,
                    table.main_table().remainder()[kRelationOverflows]);
  return Rows::done();
}

}  // namespace fastpaths
