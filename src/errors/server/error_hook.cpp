// Counts each ERROR and FATAL in the table of errors on the board (our shared memory segment). This runs
// while the server is reporting an error, so it must not allocate memory, wait or raise an error.
//
// A client that is refused has no PGPROC, but its process has inherited the board from the postmaster.
#include "errors/server/error_hook.h"

#include "errors/error_kinds.h"
#include "extension/core/globals.h"
#include "extension/core/workers.h"
#include "locks/server/statement_identity.h"

namespace fastpaths {
namespace {

emit_log_hook_type prev_emit_log_hook;

std::string_view text_or_empty(const char* text) { return text != nullptr ? text : ""; }

bool should_count(const ErrorData& error) {
  if (error.elevel != ERROR && error.elevel != FATAL) return false;
  // The logger survives a crash, and then still has the old board.
  if (!IsUnderPostmaster || !board || MyBackendType == B_LOGGER) return false;
  // A parallel worker's error is raised again by its leader.
  return !IsParallelWorker() && !is_our_worker();
}

void add_client_to_key(ErrorKey& key) {
  if (backend.own().is_attached()) {
    const BackendIdentity& identity = backend.own().identity();
    key.userid = identity.userid;
    key.datid = identity.datid;
    key.datname = identity.datname;
    key.usename = identity.usename;
    key.application_name = identity.application_name;
  }
  // Until the login has succeeded, the names are only what the client has sent.
  if (key.userid == InvalidOid && MyProcPort != nullptr) {
    key.datname.assign(text_or_empty(MyProcPort->database_name));
    key.usename.assign(text_or_empty(MyProcPort->user_name));
    key.application_name.assign(text_or_empty(MyProcPort->application_name));
  }
}

// The failed statement, as far as it is known and may be stored.
struct FailedStatement {
  uint64_t query_id;
  SentText text;
};

FailedStatement find_failed_statement(const ErrorData& error) {
  if (!backend.own().is_attached() || backend.own().identity().userid == InvalidOid) return {};
  // A statement that fails before its first lock or hook has not been noticed, and the state still describes
  // the previous statement.
  const StatementState& state = backend.statement();
  const bool is_in_later_message = debug_query_string != nullptr ||
                                   state.position().message_start_time != GetCurrentStatementStartTimestamp();
  if (state.is_between_messages() && is_in_later_message) return {};

  // The name of an unknown column may be a value in double quotes, or without quotes.
  if (error.sqlerrcode == ERRCODE_UNDEFINED_COLUMN && !settings.keep_constants) return {};

  FailedStatement statement{state.query_id(), {}};
  if (!settings.track_query_text) return statement;
  statement.text = isolate_current_statement();

  // An error in the SQL itself may come from a misplaced quote, which makes the contents of a string look
  // like SQL. What remains of such a text must not become the text of its query id.
  const bool is_about_sql =
      ERRCODE_TO_CATEGORY(error.sqlerrcode) == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
      error.sqlerrcode != ERRCODE_INSUFFICIENT_PRIVILEGE;
  if (is_about_sql) {
    const SentText safe_part = failed_statement_in(statement.text);
    if (safe_part.text.size() < statement.text.text.size()) statement = {/*query_id=*/0, safe_part};
  }
  return statement;
}

// A role that fails in many new ways within a second first loses the statements from its keys, and then
// everything else that it can choose freely.
void shorten_key_if_role_adds_many(ErrorKey& key, Timestamp now) {
  constexpr uint32_t kMaxKeysWithStatement = 16;
  constexpr uint32_t kMaxCompleteKeys = 32;
  const uint32_t new_keys = board.global_state().new_error_keys.add_one(key.userid, now);
  if (new_keys <= kMaxKeysWithStatement) return;
  key.query_id_or_hash = 0;
  key.has_query_id = 0;
  if (new_keys <= kMaxCompleteKeys || board.errors().find(key)) return;

  key.is_complete = 0;
  key.application_name = {};
  if (key.userid == InvalidOid) {
    key.datname = {};
    key.usename = {};
  }
  if (key.kind == kOtherError) {
    key.sqlstate = {};
    key.message = {};
  }
}

void count_error(const ErrorData& error) {
  const Timestamp now = GetCurrentTimestamp();
  ErrorKey key{};
  key.sqlstate.assign(unpack_sql_state(error.sqlerrcode));
  key.message.assign(text_or_empty(error.message_id));
  // An error that a leader passes on from a parallel worker has only its finished message, which may have
  // user data and so is not stored.
  const char* message = error.message_id != nullptr ? error.message_id : error.message;
  key.kind = classify_error(key.sqlstate.view(), text_or_empty(message), text_or_empty(error.filename));
  key.is_complete = 1;
  add_client_to_key(key);

  const FailedStatement failed = find_failed_statement(error);
  const StatementRef statement = identify_statement(failed.query_id, failed.text);
  key.query_id_or_hash = statement.query_id_or_hash;
  key.has_query_id = statement.has_query_id;

  const ErrorTable table = board.errors();
  if (!table.find(key)) shorten_key_if_role_adds_many(key, now);
  const ErrorTable::CellRef cell = table.find_or_insert(key, EvictionPolicy::kLeastRecentlyUsed);
  const ErrorTable::Values values{/*count=*/1, static_cast<uint64_t>(now)};
  if (cell) {
    QueryTextCell& text_cell = board.error_text(table.index_of(cell));
    if (key.query_id_or_hash != 0)
      store_statement_in_cell(text_cell, statement, failed.text, AtomicWords<ErrorKey>::hash(key));
    table.add(cell, values);
  } else {
    table.add_to_remainder(values);
  }
  board.global_state().errors[key.kind].add(1);
}

void on_emit_log(ErrorData* error) {
  if (should_count(*error)) count_error(*error);
  if (prev_emit_log_hook != nullptr) prev_emit_log_hook(error);
}

}  // namespace

void install_error_hook() {
  prev_emit_log_hook = emit_log_hook;
  emit_log_hook = on_emit_log;
}

}  // namespace fastpaths
