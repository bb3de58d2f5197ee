// Recognizes DDL and ANALYZE, and passes them to the collector (our sampling background worker) at the
// commit.
#include "events/server/statement_events.h"

#include "extension/core/globals.h"
#include "history/normalize.h"
#include "pg/containers.h"

namespace fastpaths {
namespace {

// ---- Recognizing temporary objects ----

bool is_temporary_name(const char* schema, const char* name) {
  if (schema != nullptr) return strcmp(schema, "pg_temp") == 0;
  Oid temporary_schema = InvalidOid;
  Oid toast_schema = InvalidOid;
  GetTempNamespaceState(&temporary_schema, &toast_schema);
  return OidIsValid(temporary_schema) && OidIsValid(get_relname_relid(name, temporary_schema));
}

bool is_temporary(const RangeVar* relation) {
  return relation != nullptr && is_temporary_name(relation->schemaname, relation->relname);
}

bool creates_temporary(const RangeVar* relation) {
  const bool is_in_temporary_schema = relation->schemaname != nullptr && is_temporary(relation);
  return relation->relpersistence == RELPERSISTENCE_TEMP || is_in_temporary_schema;
}

bool drops_only_temporary(const DropStmt& drop) {
  const ObjectType type = drop.removeType;
  if (type != OBJECT_TABLE && type != OBJECT_INDEX && type != OBJECT_VIEW && type != OBJECT_SEQUENCE)
    return false;
  for (const List* names : ListElements<List>(drop.objects)) {
    const int count = list_length(names);
    const char* schema = count > 1 ? strVal(list_nth(names, count - 2)) : nullptr;
    if (!is_temporary_name(schema, strVal(llast(names)))) return false;
  }
  return true;
}

bool analyzes_only_temporary(const VacuumStmt& vacuum) {
  for (const VacuumRelation* table : ListElements<VacuumRelation>(vacuum.rels)) {
    if (!is_temporary(table->relation)) return false;
  }
  return vacuum.rels != NIL;
}

bool is_about_temporary_objects(const Node* utility) {
  switch (nodeTag(utility)) {
    case T_CreateStmt: return creates_temporary(node_as<CreateStmt>(utility)->relation);
    case T_CreateTableAsStmt: return creates_temporary(node_as<CreateTableAsStmt>(utility)->into->rel);
    case T_CreateSeqStmt: return creates_temporary(node_as<CreateSeqStmt>(utility)->sequence);
    case T_ViewStmt: return creates_temporary(node_as<ViewStmt>(utility)->view);
    case T_IndexStmt: return is_temporary(node_as<IndexStmt>(utility)->relation);
    case T_AlterTableStmt: return is_temporary(node_as<AlterTableStmt>(utility)->relation);
    case T_RenameStmt: return is_temporary(node_as<RenameStmt>(utility)->relation);
    case T_DropStmt: return drops_only_temporary(*node_as<DropStmt>(utility));
    case T_VacuumStmt: return analyzes_only_temporary(*node_as<VacuumStmt>(utility));
    default: return false;
  }
}

// ---- Recognizing events ----

// defGetBoolean() would raise its error for a wrong value earlier than the server does.
bool is_option_off(const DefElem& option) {
  if (option.arg == nullptr) return false;
  if (IsA(option.arg, Integer)) return intVal(option.arg) == 0;
  bool value = true;
  return IsA(option.arg, String) && parse_bool(strVal(option.arg), &value) && !value;
}

bool analyzes(const VacuumStmt& vacuum) {
  bool has_analyze = !vacuum.is_vacuumcmd;
  for (const DefElem* option : ListElements<DefElem>(vacuum.options)) {
    if (strcmp(option->defname, "analyze") == 0) has_analyze = !is_option_off(*option);
  }
  return has_analyze;
}

// This is what log_statement calls DDL, together with REINDEX. For the first four commands,
// GetCommandLogLevel() would look into another statement.
bool is_ddl(Node* utility) {
  switch (nodeTag(utility)) {
    case T_ExecuteStmt:
    case T_ExplainStmt:
    case T_PrepareStmt:
    case T_TransactionStmt: return false;
    case T_ReindexStmt: return true;
    default: return GetCommandLogLevel(utility) == LOGSTMT_DDL;
  }
}

// ---- The events of the open transaction ----

// A role's further events of one kind in one second are only counted.
uint32_t max_events_per_second(uint32_t kind) { return kind == kTemporaryTableEvent ? 4 : 64; }

constexpr size_t kMaxPendingEvents = 64;

struct PendingEvents {
  size_t count;
  std::array<uint64_t, kEventKindCount> counts_by_kind;  // including those for which `statements` had no room
  EventStatement* statements;  // an array of kMaxPendingEvents; see prepare_to_remember_event()

  // For each kind, how many events had no room, and the subtransaction of the first of those.
  std::array<uint64_t, kEventKindCount> counts_without_room;
  std::array<SubTransactionId, kEventKindCount> first_without_room;
};

bool has_pending_events;
PendingEvents pending_events;

// Returns null if there is no room.
EventStatement* add_pending_event(EventKind kind) {
  has_pending_events = true;
  ++pending_events.counts_by_kind[kind];
  const bool has_room = pending_events.count < kMaxPendingEvents &&
                        pending_events.counts_by_kind[kind] <= max_events_per_second(kind);
  if (!has_room) {
    if (pending_events.counts_without_room[kind] == 0)
      pending_events.first_without_room[kind] = GetCurrentSubTransactionId();
    ++pending_events.counts_without_room[kind];
    return nullptr;
  }
  EventStatement& statement = pending_events.statements[pending_events.count];
  ++pending_events.count;
  statement = {};
  statement.kind = kind;
  statement.subtransaction = GetCurrentSubTransactionId();
  return &statement;
}

void send_event(const EventStatement& statement, Timestamp at, bool is_only_prepared) {
  const BackendIdentity& identity = backend.own().identity();
  EventNote note{};
  note.at = at;
  note.pid = MyProcPid;
  note.userid = identity.userid;
  note.datid = identity.datid;
  note.encoding = identity.encoding;
  note.charset = identity.charset;
  note.datname = identity.datname;
  note.usename = identity.usename;
  note.application_name = identity.application_name;
  note.statement = statement;
  if (is_only_prepared) {
    const std::string_view command = statement.detail.view();
    snprintf(note.statement.detail.bytes.data(), sizeof note.statement.detail,
             "%.*s in a prepared transaction", static_cast<int>(command.size()), command.data());
    note.statement.text = {};
  }
  board.event_exchange().notes.ring().push_concurrently(note);
}

[[gnu::cold]] void send_pending_events(bool is_only_prepared) {
  EventExchange& exchange = board.event_exchange();
  const Timestamp now = GetCurrentTimestamp();
  for (size_t i = 0; i < pending_events.count; ++i) {
    const EventStatement& statement = pending_events.statements[i];
    const uint32_t rate = exchange.rates[statement.kind].add_one(backend.own().identity().userid, now);
    if (rate > max_events_per_second(statement.kind)) continue;
    // Each event gets a microsecond of its own, which keeps the events of a transaction in order.
    send_event(statement, now + static_cast<Timestamp>(i), is_only_prepared);
    --pending_events.counts_by_kind[statement.kind];
  }
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    if (pending_events.counts_by_kind[kind] != 0)
      exchange.omitted[kind].add(pending_events.counts_by_kind[kind]);
  }
}

}  // namespace

std::optional<EventKind> event_kind_of(Node* utility) {
  const bool is_analyze = IsA(utility, VacuumStmt) && analyzes(*node_as<VacuumStmt>(utility));
  // CREATE EXTENSION is one event, however many commands its script has.
  if ((!is_analyze && !is_ddl(utility)) || creating_extension) return std::nullopt;
  if (is_about_temporary_objects(utility)) return kTemporaryTableEvent;
  return is_analyze ? kAnalyzeEvent : kDdlEvent;
}

void prepare_to_remember_event() {
  if (pending_events.statements == nullptr)
    pending_events.statements = allocate_forever<EventStatement>(kMaxPendingEvents);
}

void remember_event(EventKind kind, CommandTag command, const char* text, int location, int length) {
  constexpr int kMaxBytesRead = 4096;
  EventStatement* statement = add_pending_event(kind);
  if (statement == nullptr) return;
  statement->query_id = backend.statement().query_id();
  statement->detail.assign(GetCommandTagName(command));

  // The names of temporary tables are often all different, and would push other texts out of the history.
  if (text == nullptr || kind == kTemporaryTableEvent || !settings.track_query_text) return;
  text = CleanQuerytext(text, &location, &length);
  const std::string_view beginning(text, std::min(length, kMaxBytesRead));
  std::array<char, sizeof statement->text> buffer;
  statement->text.assign(normalize(beginning, length > kMaxBytesRead, buffer.data(), buffer.size()).text);
}

// Autovacuum runs no hook. It analyzes each table in a transaction of its own, which is the only one that has
// both an id and no PROC_IN_VACUUM. The worker's activity is then a text such as "autovacuum: VACUUM ANALYZE
// public.orders".
void remember_event_if_analyzed() {
  const bool has_written = TransactionIdIsValid(GetTopTransactionIdIfAny());
  if (!has_written || (MyProc->statusFlags & PROC_IN_VACUUM) != 0 || MyBEEntry == nullptr) return;
  const std::string_view activity = MyBEEntry->st_activity_raw;
  if (!starts_with(activity, "autovacuum: ANALYZE ") && !starts_with(activity, "autovacuum: VACUUM ANALYZE "))
    return;
  prepare_to_remember_event();
  EventStatement* statement = add_pending_event(kAnalyzeEvent);
  if (statement == nullptr) return;
  const int length =
      pg_mbcliplen(activity.data(), static_cast<int>(activity.size()), sizeof statement->detail);
  statement->detail.assign(activity.substr(0, length));
}

[[gnu::hot]] void send_events_at_commit(bool is_only_prepared) {
  if (!has_pending_events) return;
  send_pending_events(is_only_prepared);
  forget_events();
}

void forget_events() {
  if (!has_pending_events) return;
  has_pending_events = false;
  pending_events.count = 0;
  pending_events.counts_by_kind = {};
  pending_events.counts_without_room = {};
}

// The children of a subtransaction have higher ids than it has.
void forget_events_of_subtransaction(SubTransactionId subtransaction) {
  if (!has_pending_events) return;
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    if (pending_events.first_without_room[kind] < subtransaction) continue;
    pending_events.counts_by_kind[kind] -= pending_events.counts_without_room[kind];
    pending_events.counts_without_room[kind] = 0;
  }
  while (pending_events.count != 0) {
    const EventStatement& last = pending_events.statements[pending_events.count - 1];
    if (last.subtransaction < subtransaction) break;
    --pending_events.counts_by_kind[last.kind];
    --pending_events.count;
  }
}

}  // namespace fastpaths
