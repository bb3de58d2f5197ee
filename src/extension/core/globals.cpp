// Defines the global objects `board` (our shared memory) and `backend` (this process's own state), and the
// functions of PostgresServer that are too long to be inline.
#include "extension/core/globals.h"

#include "history/normalize.h"
#include "history/sql_lexer.h"

namespace fastpaths {

Board board;
Backend<PostgresServer> backend;

[[gnu::hot]] BackendEntry* leader_entry() {
  if (!IsParallelWorker() || MyProc == nullptr || MyProc->lockGroupLeader == nullptr) return nullptr;
  return &board.backend_entry(proc_number_of(MyProc->lockGroupLeader));
}

bool statement_may_reveal_password(std::string_view text) {
  text = text.substr(0, kMaxBytesToNormalize);
  // If the id of a CALL does not depend on its arguments, it cannot reveal a password among them.
  if (kQueryIdOfCallIgnoresConstants && SqlLexer(text).peek().is_keyword("call")) return false;
  return query_id_may_reveal_password(text);
}

uint64_t PostgresServer::parallel_leader_query_id() {
  const BackendEntry* leader = leader_entry();
  return leader != nullptr ? leader->query_id.get() : 0;
}

bool PostgresServer::query_string_may_reveal_password() {
  if (debug_query_string == nullptr) return false;
  return statement_may_reveal_password(
      {debug_query_string, strnlen(debug_query_string, kMaxBytesToNormalize)});
}

}  // namespace fastpaths
