// See transients.h.
#include "locks/server/transient_relations.h"

#include "extension/core/globals.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

struct Transient {
  Oid relid;
  bool is_temporary;
  bool just_created;
  bool just_dropped;
};

HTAB* relations;  // null until this process first runs DDL
List* changed;    // in this transaction
object_access_hook_type prev_object_access_hook;

// Safe inside the tap's callbacks.
bool is_transient(Oid relid) { return hash_search(relations, &relid, HASH_FIND, nullptr) != nullptr; }

Transient& note_change(Oid relid) {
  MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
  changed = lappend_oid(changed, relid);
  MemoryContextSwitchTo(caller);
  bool found = false;
  auto* transient = static_cast<Transient*>(hash_search(relations, &relid, HASH_ENTER, &found));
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
  if (prev_object_access_hook != nullptr) prev_object_access_hook(access, catalog, object, column, argument);
  if (column != 0 || !backend.own().is_attached()) return;
  if (catalog == RelationRelationId && access == OAT_POST_CREATE) note_creation(object);
  if (catalog == RelationRelationId && access == OAT_DROP) note_change(object).just_dropped = true;
  if (catalog == DatabaseRelationId && access == OAT_DROP) release_databases(&object, &object + 1);
}

// The server's GetCommandLogLevel() follows EXECUTE to the prepared statement, which may lead back to it.
bool may_be_ddl(const Node* utility) {
  switch (nodeTag(utility)) {
    case T_ExplainStmt: {
      const auto* query =
          reinterpret_cast<const Query*>(reinterpret_cast<const ExplainStmt*>(utility)->query);
      return IsA(query, Query) && query->utilityStmt != nullptr && IsA(query->utilityStmt, CreateTableAsStmt);
    }
    // What these run in turn comes through the hook by itself.
    case T_CallStmt:
    case T_DoStmt:
    // What applications send all day.
    case T_CheckPointStmt:
    case T_ClosePortalStmt:
    case T_ConstraintsSetStmt:
    case T_CopyStmt:
    case T_DeallocateStmt:
    case T_DeclareCursorStmt:
    case T_DiscardStmt:
    case T_ExecuteStmt:
    case T_FetchStmt:
    case T_ListenStmt:
    case T_LoadStmt:
    case T_LockStmt:
    case T_NotifyStmt:
    case T_PrepareStmt:
    case T_TransactionStmt:
    case T_TruncateStmt:
    case T_UnlistenStmt:
    case T_VacuumStmt:
    case T_VariableSetStmt:
    case T_VariableShowStmt: return false;
    default: return true;
  }
}

}  // namespace

// With this hook set the server calls it for every function in every query, and 17 stops caching search
// paths. So only a backend that runs DDL gets it.
void watch_for_ddl(Node* utility) {
  if (relations != nullptr || !may_be_ddl(utility)) return;
  HASHCTL shape{};
  shape.keysize = sizeof(Oid);
  shape.entrysize = sizeof(Transient);
  relations = hash_create("pg_fastpaths transient relations", 16, &shape, HASH_ELEM | HASH_BLOBS);
  backend.locks().watch_for_transients(is_transient);
  prev_object_access_hook = std::exchange(object_access_hook, on_object_access);
}

void settle_transients(bool aborted) {
  for (Oid relid : Each<Oid>(std::exchange(changed, NIL))) {
    auto* transient = static_cast<Transient*>(hash_search(relations, &relid, HASH_FIND, nullptr));
    if (transient == nullptr) continue;
    const bool is_gone = aborted ? transient->just_created : transient->just_dropped;
    if (is_gone) release_relation(relid);
    transient->just_created = transient->just_dropped = false;
    if (is_gone || !transient->is_temporary) hash_search(relations, &relid, HASH_REMOVE, nullptr);
  }
}

void release_relation(Oid relid) {
  board.relations(board.epoch()).release({MyDatabaseId, relid, kOverflowed});
}

void release_databases(const Oid* begin, const Oid* end) {
  if (begin == end) return;
  const Epoch epoch = board.epoch();
  const auto belongs = [=](const auto& key) { return std::binary_search(begin, end, key.datid); };
  board.relations(epoch).release_if(belongs, CheckForInterrupts{});
  board.diagnoses(epoch).release_if([&](const DiagnosisKey& key) { return belongs(key.query); },
                                    CheckForInterrupts{});
  board.queries(epoch).release_if(belongs, CheckForInterrupts{});
  for (const Oid* datid = begin; datid != end; ++datid)
    if (const auto place = board.shared().databases.at(epoch).find(*datid))
      DatabaseTable::set_eviction_policy(place, EvictionPolicy::kEvictFirst);
}

}  // namespace fastpaths
