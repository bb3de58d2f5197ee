// Keeps relations that will not last from crowding others out of the board's tables: temporary ones, and
// those that this transaction has created or dropped.
#pragma once

#include "server/backend/attach.h"

namespace fastpaths {

struct Transients {
  HTAB* relations;  // null until this process first runs DDL
  List* changed;    // in this transaction
};

[[gnu::visibility("hidden")]] extern Transients transients;

// For each utility statement, before it runs.
void watch_for_ddl(Node* utility);

// Safe inside the tap's callbacks.
inline bool is_transient(Oid relid) {
  return transients.relations != nullptr &&
         hash_search(transients.relations, &relid, HASH_FIND, nullptr) != nullptr;
}

// For the end of a transaction with `transients.changed`.
void settle_transients(bool aborted);

// Lets others take the cells of a relation.
void release_relation(Oid relid);

// Likewise for all that belongs to these databases, which are sorted. It takes one pass over the tables.
void release_databases(const Oid* begin, const Oid* end);

}  // namespace fastpaths
