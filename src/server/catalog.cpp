// See catalog.h.
#include "server/catalog.h"

#include "server/board_file.h"
#include "server/lists.h"

namespace fastpaths {
namespace {

// Visits the rows of a catalog whose indexed column has this OID.
template <class Form, class Visit>
void for_each_row(Oid catalog, Oid index, AttrNumber column, Oid value, Visit visit) {
  Relation table = table_open(catalog, AccessShareLock);
  ScanKeyData key;
  ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
  SysScanDesc scan = systable_beginscan(table, index, true, nullptr, 1, &key);
  while (HeapTuple row = systable_getnext(scan)) visit(*reinterpret_cast<const Form*>(GETSTRUCT(row)));
  systable_endscan(scan);
  table_close(table, AccessShareLock);
}

template <class Visit>
void for_each_index(Oid table, Visit visit) {
  for_each_row<FormData_pg_index>(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, table,
                                  visit);
}

Oid parent_of(Oid table) {
  Oid parent = InvalidOid;
  for_each_row<FormData_pg_inherits>(InheritsRelationId, InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid,
                                     table, [&](const FormData_pg_inherits& row) {
                                       if (!OidIsValid(parent)) parent = row.inhparent;
                                     });
  return parent;
}

// The relation and all below it.
List* family_of(Oid relid) {
  List* family = list_make1_oid(relid);
  for (int next = 0; next < list_length(family); ++next)
    for_each_row<FormData_pg_inherits>(
        InheritsRelationId, InheritsParentIndexId, Anum_pg_inherits_inhparent, list_nth_oid(family, next),
        [&](const FormData_pg_inherits& row) { family = lappend_oid(family, row.inhrelid); });
  return family;
}

bool is_in_a_plan(Oid index) {
  return static_cast<bool>(board.relations(board.epoch()).main().find({MyDatabaseId, index, kScanned}));
}

// A partitioned index is scanned through its partitions.
bool was_scanned(Oid index) {
  for (const Oid member : Each<Oid>(family_of(index)))
    if (const PgStat_StatTabEntry* statistics = pgstat_fetch_stat_tabentry(member);
        is_in_a_plan(member) || (statistics != nullptr && statistics->numscans > 0))
      return true;
  return false;
}

}  // namespace

const char* relation_name(Oid relid) {
  const char* name = get_rel_name(relid);
  if (name == nullptr) return nullptr;
  if (RelnameGetRelid(name) == relid) return quote_identifier(name);
  const char* schema = get_namespace_name(get_rel_namespace(relid));
  return schema != nullptr ? quote_qualified_identifier(schema, name) : nullptr;
}

Oid table_of(Oid relid) {
  if (const Oid indexed = IndexGetRelation(relid, true); OidIsValid(indexed)) relid = indexed;
  Oid owner = InvalidOid;
  int32 column = 0;
  // Despite its name this finds the table behind any relation's internal dependency.
  if (get_rel_relkind(relid) == RELKIND_TOASTVALUE &&
      sequenceIsOwned(relid, DEPENDENCY_INTERNAL, &owner, &column))
    return owner;
  return relid;
}

Oid root_of(Oid table) {
  for (Oid parent = InvalidOid; OidIsValid(parent = parent_of(table)); table = parent) CHECK_FOR_INTERRUPTS();
  return table;
}

int count_partitions(Oid root) {
  int count = 0;
  for (const Oid member : Each<Oid>(family_of(root)))
    count += member != root && get_rel_relkind(member) != RELKIND_PARTITIONED_TABLE ? 1 : 0;
  return count;
}

int count_indexes(Oid table) {
  int count = 0;
  for_each_index(table, [&](const FormData_pg_index& /*index*/) { ++count; });
  return count;
}

List* droppable_indexes(Oid table) {
  // The indexes of a parent by inheritance are never scanned, and are often the model for its children's.
  const bool is_parent =
      get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE && list_length(family_of(table)) > 1;
  if (!pgstat_track_counts || is_parent) return NIL;
  List* droppable = NIL;
  for_each_index(table, [&](const FormData_pg_index& index) {
    if (!index.indisunique && !index.indisexclusion && !was_scanned(index.indexrelid))
      droppable = lappend_oid(droppable, index.indexrelid);
  });
  list_sort(droppable, list_oid_cmp);
  return droppable;
}

}  // namespace fastpaths
