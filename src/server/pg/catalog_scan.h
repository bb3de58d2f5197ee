// Reading rows of a system catalog.
#pragma once

#include "server/pg/compat.h"

namespace fastpaths {

template <class Form>
const Form& fields_of(HeapTuple row) {
  return *reinterpret_cast<const Form*>(GETSTRUCT(row));
}

// Visits the rows whose indexed column has this OID. Every walk passes through here, and so can be cancelled.
template <class Visit>
void for_each_row(Oid catalog, Oid index, AttrNumber column, Oid value, Visit visit) {
  CHECK_FOR_INTERRUPTS();
  Relation table = table_open(catalog, AccessShareLock);
  ScanKeyData key;
  ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
  SysScanDesc scan = systable_beginscan(table, index, true, nullptr, 1, &key);
  while (HeapTuple row = systable_getnext(scan)) visit(row);
  systable_endscan(scan);
  table_close(table, AccessShareLock);
}

template <class Visit>
void for_each_index(Oid table, Visit visit) {
  for_each_row(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, table, visit);
}

}  // namespace fastpaths
