// The views of overflows by database, query and relation.
#include "board/statistics.h"
#include "extension/core/sql_function.h"
#include "history/server/query_texts.h"
#include "locks/server/transient_relations.h"
#include "pg/catalog.h"
#include "pg/encodings.h"

namespace fastpaths {
namespace {

void emit_query(Rows& rows, const QueryKey& key, const QueryTable::Values& values, std::string_view text,
                bool visible) {
  const uint64_t overflows = values[kPlanOverflows] + values[kExecOverflows];
  if (overflows == 0) return;
  rows.oid(key.datid).oid(key.userid).query_id(visible ? key.query_id : 0).text(text);
  rows.bigint(values[kOverflowedCalls])
      .bigint(overflows)
      .bigint(values[kPlanOverflows])
      .bigint(values[kExecOverflows]);
  rows.bigint(values[kPeakLocks])
      .only_if(visible)
      .timestamp(static_cast<Timestamp>(values[kLastOverflow]))
      .emit();
}

void emit_relation(Rows& rows, RootFinder& roots, Oid datid, Oid relid, uint64_t overflows) {
  if (overflows == 0) return;
  const char* name = datid == MyDatabaseId && OidIsValid(relid) ? relation_name(relid) : nullptr;
  // No hook sees a drop that a standby replays.
  if (name == nullptr && datid == MyDatabaseId) release_relation(relid);
  const Oid root = name != nullptr ? roots.of(table_of(relid)) : InvalidOid;
  rows.oid(datid)
      .oid(relid)
      .text(name)
      .oid(root)
      .text(OidIsValid(root) ? relation_name(root) : nullptr)
      .bigint(overflows)
      .emit();
}

// The entries of one database stand together.
void release_dropped_databases(const Vector<RelationTable::Entry>& entries) {
  Vector<Oid> dropped;
  Oid last = InvalidOid;
  for (const RelationTable::Entry& entry : entries)
    if (std::exchange(last, entry.key.datid) != entry.key.datid && get_database_name(last) == nullptr)
      dropped.push_back(last);
  dropped.sort(std::less<>());
  release_databases(dropped.begin(), dropped.end());
}

}  // namespace

SQL_FUNCTION(pg_fast_locks_by_database_v1) {
  Rows rows(fcinfo);
  auto* entries = allocate<DatabaseTable::Entry>(kMaxDatabases + board.sizes().backend_entries + 1);
  const std::optional<size_t> count = counts_by_database(board, entries);
  if (!count) rows.only_if(false).oid(InvalidOid).text("").lock_counters({}).emit();
  for (const auto* entry = entries; entry != entries + count.value_or(0); ++entry) {
    Counts counts{};
    std::copy(entry->values.begin(), entry->values.end(), counts.begin());
    const auto datid = static_cast<Oid>(entry->key);
    rows.oid(datid)
        .text(get_database_name(datid))
        .only_if(board.lock_tap_works())
        .lock_counters(counts)
        .emit();
  }
  return Rows::done();
}

SQL_FUNCTION(pg_fast_locks_by_query_v1) {
  Rows rows(fcinfo);
  if (!board.lock_tap_works()) return Rows::done();
  const QueryTable table = board.queries(board.epoch());
  for (const QueryTable::Entry& entry : read_entries(table)) {
    const QueryText kept = kept_text(entry.key, entry.cell);
    const bool sees_text = may_read_statements_of(kept.text.empty() ? entry.key.userid : kept.session_user);
    emit_query(rows, entry.key, entry.values,
               sees_text ? in_our_encoding(kept.text.view(), static_cast<int>(kept.encoding))
                         : "<insufficient privilege>",
               sees_text || may_read_statements_of(entry.key.userid));
  }
  emit_query(rows, {}, table.main().remainder(), "", true);
  return Rows::done();
}

SQL_FUNCTION(pg_fast_locks_by_relation_v1) {
  Rows rows(fcinfo);
  if (!board.lock_tap_works()) return Rows::done();
  const RelationTable table = board.relations(board.epoch());
  Vector<RelationTable::Entry> entries = read_entries(table);
  for (RelationTable::Entry& entry : entries) entry.key.fact = kOverflowed;
  entries.resize(merge_entries<RelationTable::Table>(entries.data(), entries.size(), CheckForInterrupts{}));
  release_dropped_databases(entries);
  RootFinder roots;
  for (const RelationTable::Entry& entry : entries)
    emit_relation(rows, roots, entry.key.datid, entry.key.relid, entry.values[kRelationOverflows]);
  emit_relation(rows, roots, InvalidOid, InvalidOid, table.main().remainder()[kRelationOverflows]);
  return Rows::done();
}

}  // namespace fastpaths
