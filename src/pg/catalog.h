// What the views need to know about relations. None of it locks a user's table, so none of it waits for one,
// and each function copes with a relation that is being dropped.
#pragma once

#include "pg/compat.h"
#include "pg/containers.h"

namespace fastpaths {

// Quoted as need be, and qualified unless it is on the search path. Null if there is no such relation.
const char* relation_name(Oid relid);

// The table that an index or a TOAST table belongs to, or else the relation itself.
Oid table_of(Oid relid);

inline bool is_sequence(Oid relid) { return get_rel_relkind(relid) == RELKIND_SEQUENCE; }

// The first, if it inherits from several; invalid if it has none.
Oid parent_of(Oid table);

// Finds the top of a table's partition or inheritance tree, and climbs no path twice.
class RootFinder {
 public:
  Oid of(Oid table);

 private:
  OidMap<Oid> known_;
  Vector<Oid> path_;
};

// The relation and all below it, each once.
Vector<Oid> with_descendants(Oid relid);

int count_partitions(Oid root);

int count_indexes(Oid table);

// Reading rows of a system catalog.

template <class Form>
const Form& fields_of(HeapTuple row) {
  return *reinterpret_cast<const Form*>(GETSTRUCT(row));
}

struct ColumnValue {
  AttrNumber column;
  Oid value;
};

// Visits the rows whose one or two indexed columns have these OIDs. Every walk passes through here, and so
// can be cancelled.
template <class Visit>
void for_each_row(Oid catalog, Oid index, std::initializer_list<ColumnValue> wanted, Visit visit) {
  CHECK_FOR_INTERRUPTS();
  Relation table = table_open(catalog, AccessShareLock);
  std::array<ScanKeyData, 2> keys;
  int count = 0;
  for (const auto [column, value] : wanted)
    ScanKeyInit(&keys[count++], column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
  SysScanDesc scan = systable_beginscan(table, index, true, nullptr, count, keys.data());
  while (HeapTuple row = systable_getnext(scan)) visit(row);
  systable_endscan(scan);
  table_close(table, AccessShareLock);
}

template <class Visit>
void for_each_row(Oid catalog, Oid index, AttrNumber column, Oid value, Visit visit) {
  for_each_row(catalog, index, {{column, value}}, visit);
}

template <class Visit>
void for_each_index(Oid table, Visit visit) {
  for_each_row(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, table, visit);
}

}  // namespace fastpaths
