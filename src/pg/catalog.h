// What the views need to know about relations. None of it locks a user's table, so none of it waits for one,
// and each function copes with a relation that is being dropped.
#pragma once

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

}  // namespace fastpaths
