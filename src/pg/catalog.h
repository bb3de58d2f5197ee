// Catalog lookups about relations, for our SQL functions. No function here locks a user's table, so none can
// be blocked by DDL on that table. Because of that, a relation can be dropped in the middle of a lookup.
#pragma once

#include "pg/containers.h"

namespace fastpaths {

// ---- Relations ----

// Returns the name as regclass prints it: quoted if necessary, and with its schema unless the search path
// finds the relation. Returns null if there is no such relation.
const char* relation_name(Oid relid);

// Returns the table that an index, a TOAST table or a TOAST index belongs to. Any other relation is returned
// as it is.
Oid owning_table(Oid relid);

inline bool is_sequence(Oid relid) { return get_rel_relkind(relid) == RELKIND_SEQUENCE; }

int count_indexes(Oid table);

// ---- Partition and inheritance trees ----

// Returns the table's first parent, or InvalidOid if it has none.
Oid parent_of(Oid table);

// Finds the root of a table's partition or inheritance tree. The root is cached for every table on the way
// up, so that pg_inherits is searched only once for each table.
class RootFinder {
 public:
  Oid root_of(Oid table);

 private:
  OidMap<Oid> root_by_table_;
  Vector<Oid> path_;  // the tables that the current call has visited on its way up
};

// Returns the relation followed by all its descendants, without duplicates.
Vector<Oid> relation_and_descendants(Oid relid);

// Counts the descendants of `root` that are not themselves partitioned tables.
int count_partitions(Oid root);

// ---- Scanning a system catalog ----

// This is GETSTRUCT() with a cast. `Form` is a struct such as FormData_pg_index.
template <class Form>
const Form& fields_of(HeapTuple row) {
  return *reinterpret_cast<const Form*>(GETSTRUCT(row));
}

// The scan condition "column = value", for a column of type oid.
struct ColumnValue {
  AttrNumber column;
  Oid value;
};

// Calls visit(HeapTuple) for each row of a catalog that meets all the conditions. There can be at most two
// conditions, and their columns must be in `index`. Each call checks for interrupts, so any walk over the
// catalogs that uses this function can be cancelled.
template <class Visit>
void for_each_catalog_row(Oid catalog, Oid index, std::initializer_list<ColumnValue> conditions,
                          Visit visit) {
  CHECK_FOR_INTERRUPTS();
  Relation table = table_open(catalog, AccessShareLock);
  std::array<ScanKeyData, 2> keys;
  Assert(conditions.size() <= keys.size());
  int key_count = 0;
  for (const auto [column, value] : conditions) {
    ScanKeyInit(&keys[key_count], column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
    ++key_count;
  }
  SysScanDesc scan =
      systable_beginscan(table, index, /*indexOK=*/true, /*snapshot=*/nullptr, key_count, keys.data());
  while (HeapTuple row = systable_getnext(scan)) visit(row);
  systable_endscan(scan);
  table_close(table, AccessShareLock);
}

// A shorter form, for a single condition.
template <class Visit>
void for_each_catalog_row(Oid catalog, Oid index, AttrNumber column, Oid value, Visit visit) {
  for_each_catalog_row(catalog, index, {{column, value}}, visit);
}

// Calls visit(HeapTuple) with the pg_index row of each index of the table.
template <class Visit>
void for_each_index(Oid table, Visit visit) {
  for_each_catalog_row(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, table, visit);
}

}  // namespace fastpaths
