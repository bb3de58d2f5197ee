// Looks up relations in the system caches, and walks partition and inheritance trees by scanning pg_inherits.
#include "pg/catalog.h"

namespace fastpaths {

const char* relation_name(Oid relid) {
  const char* name = get_rel_name(relid);
  if (name == nullptr) return nullptr;
  const bool is_on_search_path = RelnameGetRelid(name) == relid;
  if (is_on_search_path) return quote_identifier(name);
  const char* schema = get_namespace_name(get_rel_namespace(relid));
  return schema != nullptr ? quote_qualified_identifier(schema, name) : nullptr;
}

Oid owning_table(Oid relid) {
  const Oid indexed_table = IndexGetRelation(relid, /*missing_ok=*/true);
  const Oid table = OidIsValid(indexed_table) ? indexed_table : relid;
  if (get_rel_relkind(table) != RELKIND_TOASTVALUE) return table;

  // A TOAST table has an internal dependency on its main table. Despite its name, sequenceIsOwned() finds
  // such a dependency for any relation.
  Oid main_table = InvalidOid;
  int32 column = 0;
  const bool has_main_table = sequenceIsOwned(table, DEPENDENCY_INTERNAL, &main_table, &column);
  return has_main_table ? main_table : table;
}

int count_indexes(Oid table) {
  int count = 0;
  for_each_index(table, [&](HeapTuple /*index*/) { ++count; });
  return count;
}

Oid parent_of(Oid table) {
  Oid parent = InvalidOid;
  const auto keep_first = [&](HeapTuple row) {
    if (!OidIsValid(parent)) parent = fields_of<FormData_pg_inherits>(row).inhparent;
  };
  for_each_catalog_row(InheritsRelationId, InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid, table,
                       keep_first);
  return parent;
}

Oid RootFinder::root_of(Oid table) {
  path_.resize(0);

  // Walk up the tree until a table's root is known. A table without a parent is its own root.
  Oid ancestor = table;
  while (root_by_table_.find(ancestor) == nullptr) {
    path_.push_back(ancestor);
    const Oid parent = parent_of(ancestor);
    if (OidIsValid(parent)) {
      ancestor = parent;
    } else {
      root_by_table_.insert(ancestor, ancestor);
    }
  }
  const Oid root = *root_by_table_.find(ancestor);
  for (const Oid descendant : path_) root_by_table_.insert(descendant, root);
  return root;
}

// This is a breadth-first search. With multiple inheritance, a table can be reached by several paths, so the
// visited tables are remembered.
Vector<Oid> relation_and_descendants(Oid relid) {
  Vector<Oid> tables;
  OidMap<bool> visited;
  const auto add_child = [&](HeapTuple row) {
    const Oid child = fields_of<FormData_pg_inherits>(row).inhrelid;
    if (visited.insert(child, true)) tables.push_back(child);
  };
  tables.push_back(relid);
  for (size_t i = 0; i < tables.size(); ++i)
    for_each_catalog_row(InheritsRelationId, InheritsParentIndexId, Anum_pg_inherits_inhparent, tables[i],
                         add_child);
  return tables;
}

int count_partitions(Oid root) {
  int count = 0;
  for (const Oid table : relation_and_descendants(root)) {
    CHECK_FOR_INTERRUPTS();
    if (table != root && get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE) ++count;
  }
  return count;
}

}  // namespace fastpaths
