// See transients.h.
#include "server/transients.h"

#include "server/lists.h"

namespace fastpaths {

Transients transients;

namespace {

struct Transient {
  Oid relid;
  bool is_temporary;
  bool just_created;
  bool just_dropped;
};

object_access_hook_type next_access_hook;

Transient& note_change(Oid relid) {
  MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
  transients.changed = lappend_oid(transients.changed, relid);
  MemoryContextSwitchTo(caller);
  bool found = false;
  auto* transient = static_cast<Transient*>(hash_search(transients.relations, &relid, HASH_ENTER, &found));
  if (!found) *transient = {relid, false, false, false};
  return *transient;
}

void note_creation(Oid relid) {
  // The catalog does not show it yet, but its creator has it open.
  Relation relation = RelationIdGetRelation(relid);
  if (relation == nullptr) return;
  const bool is_temporary = RelationUsesLocalBuffers(relation);
  RelationClose(relation);
  note_change(relid) = {relid, is_temporary, true, false};
}

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (next_access_hook != nullptr) next_access_hook(access, catalog, object, column, argument);
  if (column != 0 || backend.slot == nullptr) return;
  if (catalog == RelationRelationId && access == OAT_POST_CREATE) note_creation(object);
  if (catalog == RelationRelationId && access == OAT_DROP) note_change(object).just_dropped = true;
  if (catalog == DatabaseRelationId && access == OAT_DROP) release_database(object);
}

}  // namespace

// With this hook set the server calls it for every function in every query, and 17 stops caching search
// paths. So only a backend that runs DDL gets it.
void watch_for_ddl(Node* utility) {
  if (transients.relations != nullptr || IsA(utility, ExecuteStmt) || IsA(utility, TransactionStmt)) return;
  if (GetCommandLogLevel(utility) != LOGSTMT_DDL && !IsA(utility, ReindexStmt)) return;
  HASHCTL shape{};
  shape.keysize = sizeof(Oid);
  shape.entrysize = sizeof(Transient);
  transients.relations = hash_create("pg_fastpaths transient relations", 16, &shape, HASH_ELEM | HASH_BLOBS);
  next_access_hook = std::exchange(object_access_hook, on_object_access);
}

void settle_transients(bool aborted) {
  for (Oid relid : Each<Oid>(std::exchange(transients.changed, NIL))) {
    auto* transient = static_cast<Transient*>(hash_search(transients.relations, &relid, HASH_FIND, nullptr));
    if (transient == nullptr) continue;
    const bool is_gone = aborted ? transient->just_created : transient->just_dropped;
    if (is_gone) release_relation(relid);
    transient->just_created = transient->just_dropped = false;
    if (is_gone || !transient->is_temporary) hash_search(transients.relations, &relid, HASH_REMOVE, nullptr);
  }
}

void release_relation(Oid relid) {
  const Epoch epoch = board.epoch();
  for (uint64_t cause = 0; cause < kCauses; ++cause)
    board.relations(epoch).release({MyDatabaseId, relid, cause});
  for (const Cause plan : {kUnprunedPlan, kGenericPlan})
    board.trees(epoch).release({MyDatabaseId, relid, plan});
}

void release_database(Oid datid) {
  const Epoch epoch = board.epoch();
  const auto belongs = [datid](const auto& key) { return key.datid == datid; };
  board.relations(epoch).release_if(belongs);
  board.trees(epoch).release_if(belongs);
  board.queries(epoch).release_if(belongs);
  if (const auto place = board.shared().databases.at(epoch).find(datid))
    DatabaseTable::set_tenure(place, Tenure::kProvisional);
}

}  // namespace fastpaths
