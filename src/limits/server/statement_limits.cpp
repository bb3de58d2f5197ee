// The server has no hook where it assigns a transaction id. But a subtransaction gets its id during some
// statement, and that statement cannot end without one of the two checks in this file. So the count of
// overflows is exact.
//
// This can run while the server is reporting an error, so it must not allocate memory, wait or raise an
// error.
#include "limits/server/statement_limits.h"

#include "extension/core/globals.h"
#include "locks/server/statement_identity.h"

namespace fastpaths {
namespace {

uint32_t last_overflowed_transaction;
int64 checked_temporary_blocks;

// One role must not push the statements of the others out of the table.
bool has_role_used_its_share(const LimitTable& table, Oid role, Timestamp now) {
  constexpr uint32_t kMaxKeysPerRole = kMaxLimitKeys / 4;
  constexpr int64_t kRecentMicros = 3600 * kMicrosPerSecond;
  uint32_t keys = 0;
  table.for_each([&](const LimitTable::Entry& entry, LimitTable::CellRef /*cell*/) {
    const bool is_recent = now - static_cast<Timestamp>(entry.values[kLimitSeenAt]) < kRecentMicros;
    if (entry.key.userid == role && is_recent) ++keys;
  });
  return keys >= kMaxKeysPerRole;
}

StatementRef count_statement(LimitKind kind, uint64_t bytes) {
  const SentText text = settings.track_query_text ? isolate_current_statement() : SentText{};
  const StatementRef statement = identify_statement(backend.statement().query_id(), text);
  const BackendIdentity& identity = backend.own().identity();
  LimitKey key{};
  key.userid = identity.userid;
  key.datid = identity.datid;
  key.kind = kind;
  key.datname = identity.datname;
  key.usename = identity.usename;
  const LimitKey shortened_key = key;
  key.query_id_or_hash = statement.query_id_or_hash;
  key.has_query_id = statement.has_query_id;
  key.application_name = identity.application_name;
  key.is_complete = 1;

  const Timestamp now = GetCurrentTimestamp();
  const Epoch epoch = board.epoch();
  const LimitTable table = board.limit_table(epoch);
  if (!table.find(key) && has_role_used_its_share(table, key.userid, now)) key = shortened_key;
  const LimitTable::CellRef cell = table.find_or_insert(key, EvictionPolicy::kLeastRecentlyUsed);
  if (cell && key.is_complete != 0)
    store_statement_in_cell(board.limit_text(table.index_of(cell)), statement, text,
                            AtomicWords<LimitKey>::hash(key));

  // A reader subtracts the table from the totals, so the totals are increased last.
  if (cell) table.add(cell, {/*calls=*/1, bytes, bytes, static_cast<uint64_t>(now)});
  LimitState& state = board.global_state().limits;
  state.calls_since_start[kind].add(1);
  state.calls_since_reset[kind].start_epoch(epoch, /*value=*/0);
  state.calls_since_reset[kind].add(epoch, 1);
  return statement;
}

[[gnu::cold]] void count_overflow_once(LimitKind kind) {
  const uint32_t transaction = local_transaction_id(*MyProc);
  if (transaction == last_overflowed_transaction) return;
  last_overflowed_transaction = transaction;
  const StatementRef statement = count_statement(kind, /*bytes=*/0);
  backend.own().entry().subtransaction_overflow.store(
      {MyProcPid, transaction, kind, statement.has_query_id, statement.query_id_or_hash});
}

// A leader's count includes the blocks of its parallel workers.
[[gnu::cold]] void count_temporary_files_if_large() {
  const uint64_t bytes = (pgBufferUsage.temp_blks_written - checked_temporary_blocks) * BLCKSZ;
  checked_temporary_blocks = pgBufferUsage.temp_blks_written;
  if (bytes >= kLargeTemporaryBytes && !IsParallelWorker()) count_statement(kLargeTemporaryFiles, bytes);
}

}  // namespace

// A subtransaction that a function has begun ends before its statement does. So an overflow that is first
// seen here has happened in a savepoint.
[[gnu::hot]] void check_statement_limits() {
  if (MyProc->subxidStatus.overflowed) count_overflow_once(kSavepointOverflow);
  if (pgBufferUsage.temp_blks_written != checked_temporary_blocks) count_temporary_files_if_large();
}

void check_subtransaction_limit() {
  if (MyProc->subxidStatus.overflowed) count_overflow_once(kExceptionBlockOverflow);
}

// A deferrable read-only transaction waits for a safe snapshot, and then keeps no predicate locks alive.
void note_serializable_transaction() {
  if (!backend.own().is_attached() || (XactReadOnly && XactDeferrable)) return;
  backend.own().entry().serializable_transaction.set(local_transaction_id(*MyProc));
}

}  // namespace fastpaths
