// Reading rows of a system catalog.
#pragma once

#include "pg/compat.h"

namespace fastpaths {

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
