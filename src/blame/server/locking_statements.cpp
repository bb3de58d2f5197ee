// Adds a backend's statement to its LockingStatements on the board (our shared memory segment). This file
// also has the task with which the collector (our background worker) wipes those texts.
#include "blame/server/locking_statements.h"

#include "extension/core/task.h"
#include "locks/server/statement_identity.h"

namespace fastpaths {
namespace {

StatementPosition position_of_rollback;

// Releasing a lock looks like asking for it again, so a statement that has been rolled back, or that rolls
// back others, seems to have taken locks.
bool has_only_released_locks() {
  const StatementPosition& position = backend.statement().position();
  const bool is_rollback = position.message_start_time == position_of_rollback.message_start_time &&
                           position.index == position_of_rollback.index && position.message_start_time != 0;
  return is_rollback || IsAbortedTransactionBlockState();
}

// The stored text is short, but a long select list must be read to its end before it can be left out. These
// texts never keep their constants.
LockingText normalize_current_statement() {
  constexpr size_t kMaxBytesRead = 8192;
  const SentText statement = isolate_current_statement();
  LockingText text{};
  if (statement.text.empty()) return text;
  std::array<char, sizeof text> buffer;
  const bool is_truncated = statement.is_truncated || statement.text.size() > kMaxBytesRead;
  const std::string_view beginning = statement.text.substr(0, kMaxBytesRead);
  text.assign(normalize(beginning, is_truncated, buffer.data(), buffer.size()).text);
  return text;
}

// A cell can still have a text from an earlier process, which is used only if that process had the same role
// and database.
uint64_t text_id_of(uint64_t query_id_or_hash) {
  const BackendIdentity& identity = backend.own().identity();
  const TextKey key{identity.userid, identity.datid, query_id_or_hash};
  return AtomicWords<TextKey>::hash(key) | 1;
}

[[gnu::noinline]] void add_current_statement(bool is_read) {
  LockingStatements& statements = board.locking_statements(backend.own().proc_number());
  const uint64_t query_id = backend.statement().query_id();
  const SubTransactionId subtransaction = GetCurrentSubTransactionId();
  if (query_id != 0) {
    statements.add(text_id_of(query_id), query_id, is_read, subtransaction, normalize_current_statement);
    return;
  }
  const LockingText text = normalize_current_statement();
  if (text.empty()) return;
  statements.add(text_id_of(hash_of_text(text.view())), query_id, is_read, subtransaction,
                 [&] { return text; });
}

void wipe_locking_statements(CollectorCycle& /*cycle*/) {
  if (settings.track_query_text) return;
  for (uint32_t proc_number = 0; proc_number < board.sizes().backend_entries; ++proc_number)
    board.locking_statements(proc_number).wipe();
}

}  // namespace

[[gnu::hot]] bool remember_locking_statement(bool is_read) {
  if (!IsTransactionBlock() || !backend.statements().is_client() || !settings.track_query_text) return false;
  if (has_only_released_locks()) return false;
  add_current_statement(is_read);
  return true;
}

void note_rollback_to_savepoint() { position_of_rollback = backend.statement().position(); }

extern const Task kWipeLockingStatementsTask{"wipe the texts of locking statements",
                                             /*period=*/std::chrono::milliseconds(100),
                                             /*budget=*/std::chrono::milliseconds(10),
                                             wipe_locking_statements};

}  // namespace fastpaths
