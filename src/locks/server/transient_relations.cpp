// Tracks "transient" relations by means of object_access_hook: temporary relations, and those that the
// current transaction has created or dropped. Their entries on the board (our shared memory segment) are made
// evictable, so that other relations can replace them.
//
// While that hook is set, the server calls it for every function in every query, and PostgreSQL 17 and later
// stop caching search paths. So the hook is installed only in a process that runs DDL.
#include "locks/server/transient_relations.h"

#include "extension/core/globals.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

struct TransientRelation {
  Oid relid;  // the hash key
  bool is_temporary;
  bool created_in_transaction;
  bool dropped_in_transaction;
};

HTAB* transient_relations;  // null until this process first runs DDL
List* changed_relids;       // the relations that the current transaction has created or dropped
object_access_hook_type prev_object_access_hook;

TransientRelation* find_transient_relation(Oid relid) {
  return static_cast<TransientRelation*>(hash_search(transient_relations, &relid, HASH_FIND, nullptr));
}

// This runs inside the lock manager, where it is safe because HASH_FIND does not allocate.
bool is_transient_relation(Oid relid) { return find_transient_relation(relid) != nullptr; }

// Adds the relation to changed_relids, and returns its entry in transient_relations.
TransientRelation& track_changed_relation(Oid relid) {
  MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);
  changed_relids = lappend_oid(changed_relids, relid);
  MemoryContextSwitchTo(old_context);

  bool found = false;
  auto* entry = static_cast<TransientRelation*>(hash_search(transient_relations, &relid, HASH_ENTER, &found));
  if (!found) {
    *entry = {};
    entry->relid = relid;
  }
  return *entry;
}

void on_relation_created(Oid relid) {
  // The new pg_class row is not visible yet, but this backend has the relation open in its relcache.
  Relation relation = RelationIdGetRelation(relid);
  if (relation == nullptr) return;
  const bool is_temporary = RelationUsesLocalBuffers(relation);
  RelationClose(relation);

  TransientRelation& entry = track_changed_relation(relid);
  entry.is_temporary = is_temporary;
  entry.created_in_transaction = true;
  entry.dropped_in_transaction = false;
}

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (prev_object_access_hook != nullptr) prev_object_access_hook(access, catalog, object, column, argument);
  const bool is_about_one_column = column != 0;
  if (is_about_one_column || !backend.own().is_attached()) return;

  if (catalog == RelationRelationId && access == OAT_POST_CREATE) {
    on_relation_created(object);
  } else if (catalog == RelationRelationId && access == OAT_DROP) {
    track_changed_relation(object).dropped_in_transaction = true;
  } else if (catalog == DatabaseRelationId && access == OAT_DROP) {
    make_databases_evictable({&object, &object + 1});
  }
}

bool explains_create_table_as(const ExplainStmt* explain) {
  const auto* query = node_as<Query>(explain->query);
  return IsA(query, Query) && query->utilityStmt != nullptr && IsA(query->utilityStmt, CreateTableAsStmt);
}

// The server's GetCommandLogLevel() would answer this too. But for EXECUTE it recurses into the prepared
// statement, which can refer back to itself.
bool may_be_ddl(const Node* utility) {
  switch (nodeTag(utility)) {
    case T_ExplainStmt: return explains_create_table_as(node_as<ExplainStmt>(utility));

    // Any DDL inside these two passes through ProcessUtility by itself.
    case T_CallStmt:
    case T_DoStmt:
    // Applications send these routinely, so they must not cause the hook to be installed.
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

void start_tracking_relations_if_ddl(const Node* utility) {
  if (transient_relations != nullptr || !may_be_ddl(utility)) return;

  constexpr int kInitialSize = 16;
  HASHCTL control{};
  control.keysize = sizeof(Oid);
  control.entrysize = sizeof(TransientRelation);
  transient_relations =
      hash_create("pg_fastpaths transient relations", kInitialSize, &control, HASH_ELEM | HASH_BLOBS);
  backend.locks().set_transient_test(is_transient_relation);

  prev_object_access_hook = object_access_hook;
  object_access_hook = on_object_access;
}

void transient_relations_at_transaction_end(bool aborted) {
  // The list itself is freed with TopTransactionContext.
  const List* relids = std::exchange(changed_relids, NIL);
  for (const Oid relid : ListElements<Oid>(relids)) {
    // A relation can be in the list twice, and may have been removed already.
    TransientRelation* entry = find_transient_relation(relid);
    if (entry == nullptr) continue;

    const bool is_gone = aborted ? entry->created_in_transaction : entry->dropped_in_transaction;
    if (is_gone) make_relation_evictable(relid);
    entry->created_in_transaction = false;
    entry->dropped_in_transaction = false;
    const bool stays_transient = entry->is_temporary && !is_gone;
    if (!stays_transient) hash_search(transient_relations, &relid, HASH_REMOVE, nullptr);
  }
}

void make_relation_evictable(Oid relid) {
  board.relations(board.epoch()).make_evictable({MyDatabaseId, relid, kOverflowedRelation});
}

// This takes one pass over each of the board's tables, however many databases there are.
void make_databases_evictable(Span<Oid> databases) {
  if (databases.empty()) return;
  const Epoch epoch = board.epoch();
  const auto is_dropped = [&](Oid datid) {
    return std::binary_search(databases.begin(), databases.end(), datid);
  };
  const CheckForInterrupts check_interrupts{};
  board.relations(epoch).make_evictable_if([&](const RelationKey& key) { return is_dropped(key.datid); },
                                           check_interrupts);
  board.diagnoses(epoch).make_evictable_if(
      [&](const DiagnosisKey& key) { return is_dropped(key.query.datid); }, check_interrupts);
  board.queries(epoch).make_evictable_if([&](const QueryKey& key) { return is_dropped(key.datid); },
                                         check_interrupts);
  for (const Oid datid : databases) {
    const DatabaseTable::CellRef cell = board.databases(epoch).find(datid);
    if (cell) DatabaseTable::set_eviction_policy(cell, EvictionPolicy::kEvictFirst);
  }
}

}  // namespace fastpaths
