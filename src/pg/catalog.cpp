// See catalog.h.
#include "pg/catalog.h"

namespace fastpaths {

Oid parent_of(Oid table) {
  Oid parent = InvalidOid;
  for_each_row(InheritsRelationId, InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid, table,
               [&](HeapTuple row) {
                 if (!OidIsValid(parent)) parent = fields_of<FormData_pg_inherits>(row).inhparent;
               });
  return parent;
}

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

Oid RootFinder::of(Oid table) {
  path_.resize(0);
  while (known_.find(table) == nullptr) {
    path_.push_back(table);
    if (const Oid parent = parent_of(table); OidIsValid(parent))
      table = parent;
    else
      known_.insert(table, table);
  }
  const Oid root = *known_.find(table);
  for (const Oid passed : path_) known_.insert(passed, root);
  return root;
}

Vector<Oid> with_descendants(Oid relid) {
  Vector<Oid> family;
  OidMap<bool> seen;
  family.push_back(relid);
  for (size_t next = 0; next < family.size(); ++next)
    for_each_row(InheritsRelationId, InheritsParentIndexId, Anum_pg_inherits_inhparent, family[next],
                 [&](HeapTuple row) {
                   const Oid child = fields_of<FormData_pg_inherits>(row).inhrelid;
                   if (seen.insert(child, true)) family.push_back(child);
                 });
  return family;
}

int count_partitions(Oid root) {
  int count = 0;
  for (const Oid member : with_descendants(root)) {
    CHECK_FOR_INTERRUPTS();
    count += member != root && get_rel_relkind(member) != RELKIND_PARTITIONED_TABLE ? 1 : 0;
  }
  return count;
}

int count_indexes(Oid table) {
  int count = 0;
  for_each_index(table, [&](HeapTuple /*index*/) { ++count; });
  return count;
}

}  // namespace fastpaths
